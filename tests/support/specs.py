"""Shorthand for workflow specs."""


def container(name, args=(), **fields):
    # Given no command, the controller asks the image's registry for one.
    return {"name": name, "container": {"image": "example.test/tool:1", "command": ["tool"], "args": [*args]}, **fields}


def call(name, template="tool", **fields):
    """A step or a DAG task."""
    return {"name": name, "template": template, **fields}


def in_sequence(calls, *templates, **fields):
    return _spec({"steps": [[each] for each in calls]}, templates, fields)


def as_dag(calls, *templates, **fields):
    return _spec({"dag": {"tasks": calls}}, templates, fields)


def _spec(main, templates, fields):
    usual = [] if any(each["name"] == "tool" for each in templates) else [container("tool")]
    return {"entrypoint": "main", "templates": [{"name": "main", **main}, *usual, *templates], **fields}
