import signal

pytest_plugins = [
    f"tests.support.{name}"
    for name in ("fixtures", "clock", "commands", "browser", "console", "databases", "targets", "passes")
]

# A shell's background job ignores Ctrl-C, and so would every command that a test starts.
if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)
