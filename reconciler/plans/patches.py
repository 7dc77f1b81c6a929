"""JSON merge patches (RFC 7386)."""

from reconciler.argo import Json, mapping


def patched(document: Json, patch: Json) -> Json:
    result = dict(document)
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        else:
            result[key] = patched(mapping(document, key), value) if isinstance(value, dict) else value
    return result


def difference(before: Json, after: Json) -> Json:
    """The patch that turns one into the other."""
    patch: Json = dict.fromkeys(key for key in before if key not in after)
    for key, value in after.items():
        if value != (earlier := before.get(key)):
            patch[key] = difference(earlier, value) if isinstance(earlier, dict) and isinstance(value, dict) else value
    return patch
