"""The HTTP interface, from the server's own OpenAPI document."""

from functools import cache

from searoom.server import Server


@cache
def document():
    return Server([]).app.openapi()


def routes():
    for path, methods in document()["paths"].items():
        for method, operation in methods.items():
            yield f"{method.upper()} {path}", operation


def bodies(operation):
    """The schema of the request's body and of each successful response's, where it has one."""
    replies = {code: each for code, each in operation["responses"].items() if code.startswith("2")}
    for name, part in ({"body": operation.get("requestBody", {})} | replies).items():
        for media, content in part.get("content", {}).items():
            yield name, kind(content.get("schema")) if "json" in media else media


def shapes():
    """The fields of each named shape: name, type, whether it is required, and description."""
    for name, schema in sorted(document()["components"]["schemas"].items()):
        required = schema.get("required", ())
        yield (
            name,
            [
                (key, kind(each), key in required, each.get("description", ""))
                for key, each in schema.get("properties", {}).items()
            ],
        )


def kind(schema):
    if not schema or schema is True:
        return "any"
    if "$ref" in schema:
        return schema["$ref"].rpartition("/")[2]
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return " or ".join(map(kind, options))
    if values := schema.get("enum") or ("const" in schema and [schema["const"]]):
        return " or ".join(f'"{each}"' for each in values)
    if schema.get("type") == "array":
        return f"[{kind(schema.get('items'))}]"
    return schema.get("type", "any")
