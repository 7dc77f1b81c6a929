"""Tells the lines of a pasted terminal or Markdown page apart, and finds where a YAML block ends."""

import re

BOM = b"\xef\xbb\xbf"
NO_BREAK_SPACE = "\N{NO-BREAK SPACE}".encode()
_KEY = rb"""["']?(?:[a-z_][\w./-]*|<<)["']? *:(?=\s|\Z)"""
_PROMPT_SIGN = "(?:[$%#>]|❯|➜|›|»|λ)".encode()

BLANK = re.compile(rb"(?:\s+|" + BOM + rb")*+")
DOCUMENT_MARKER = re.compile(rb"(?:---|\.\.\.)(?=\s|\Z)|%YAML .*|#.*")
FENCE = re.compile(rb"```|~~~")
PROMPT = re.compile(
    rb"(?:\([^()\n]{1,80}\) )?(?:"
    + b"|".join(
        [
            rb"(?!> +(?!kubectl |argo )\S)" + _PROMPT_SIGN + rb"(?:\s|\Z)",  # but not a Markdown quote
            rb"\[?[\w.-]{1,80}@[\w.-]{1,80}[: ].{0,200}?" + _PROMPT_SIGN + rb"(?:\s|\Z)",
            rb"(?:PS |[A-Z]:\\)[^>\n]{0,260}>",
            rb"[\w.~/:-]{1,200} ?(?:[$#%]|\xe2\x9d\xaf)(?<!: [$#%])(?:\s|\Z)",  # bash-5.2$, but not a key's value
            rb"(?:\+ )?(?:kubectl|argo) ",
        ]
    )
    + rb")"
)
NOTHING_FOUND = re.compile(rb"No (?:resources|workflows) found")
COMMAND_ERROR = re.compile(rb"(?:Error from server|[Ee]rror: |Unable to connect to the server).*")
WARNING = re.compile(rb'(?i:warning):|[IWE]\d{4} \d\d:|time="?\d{4}-|(?:WARN|INFO|DEBU)\[')
JSON_START = re.compile(rb'\{\s*+(?:["}]|\Z)|\[\s*+(?:[{\["]|\](?! +[A-Za-z(])|\Z)')
YAML_START = re.compile(rb"(?:- +|-\r?\n +|\[?\{\s*)?" + _KEY)
PYTHON = re.compile(rb"\[?\{'")
PYTHON_ONLY = re.compile(rb"': (?:None\b|datetime\.)|'\r?\n +'")  # the last is one string over two lines
# Text that must not be skipped as prose: anywhere, and after an object that it may be the rest of.
OBJECT_HINT = re.compile(rb"""apiVersion["']? *:|"metadata" *:|\b(?:metadata|spec|status|items): *(?:\{|\r?\n)""")
PROSE_HINT = re.compile(rb"""apiVersion\\?["']? *:|"metadata\\?" *:|^[>\s]*metadata:""")
REST_OF_OBJECT = re.compile(rb'[,\]}]|".*" *:')

_TOP_LEVEL_KEY = re.compile(_KEY)
_DASH = re.compile(rb"-(?:\s|\Z)")
_KEY_AWAITING_LIST = re.compile(_KEY + rb"(?: +&\S+)?(?:\s+|#.*)*+")


def end_of_line(text: bytes, position: int) -> int:
    newline = text.find(b"\n", position)
    return len(text) if newline < 0 else newline


def indent_at(text: bytes, position: int) -> int:
    start = position
    while start and text[start - 1] == ord(" "):
        start -= 1
    return position - start


def end_of_yaml(text: bytes, start: int, indent: int) -> int:
    """Only lines at the block's margin can end it. Scripts and other text in an object always lie deeper."""
    is_list = bool(_DASH.match(text, start))
    is_flow = text[start] in b"[{"
    previous = start
    for line in re.compile(rb"\n( {0,%d}+)(?=[^\s#])" % indent).finditer(text, start):
        position = line.end()
        if len(line[1]) < indent:
            continues = False
        elif _DASH.match(text, position):
            continues = bool(_DASH.match(text, previous) or _KEY_AWAITING_LIST.fullmatch(text, previous, position))
        elif _TOP_LEVEL_KEY.match(text, position):
            is_message = WARNING.match(text, position) or COMMAND_ERROR.match(text, position)
            continues = not (is_list or is_flow or is_message)
        else:
            continues = text[position] in b"]}"
        if not continues:
            return line.start() + 1
        previous = position
    return len(text)
