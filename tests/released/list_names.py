"""Prints the public names of a checkout: `python list_names.py harness/linkdet > names.txt`.

Each line is "module:name", and for what can be called, its parameters. "=" marks a default.
"""

import ast
import sys
from pathlib import Path


def parameters(function):
    arguments = function.args
    positional = [each.arg for each in arguments.posonlyargs + arguments.args]
    required = len(positional) - len(arguments.defaults)
    words = [name + "=" * (at >= required) for at, name in enumerate(positional)]
    named = zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)
    words += ["*" + each.arg + "=" * (default is not None) for each, default in named]
    return [word for word in words if word not in ("self", "cls")]


def names(body, inside=""):
    for node in body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            if node.name.startswith("_") and node.name != "__init__":
                continue
            if isinstance(node, ast.ClassDef):
                yield inside + node.name
                yield from names(node.body, f"{inside}{node.name}.")
            elif any("property" in ast.unparse(each) for each in node.decorator_list):
                yield inside + node.name
            else:
                yield f"{inside}{node.name}({' '.join(parameters(node))})"
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                found = (each.id for each in ast.walk(target) if isinstance(each, ast.Name))
                yield from (inside + name for name in found if not name.startswith("_"))


if __name__ == "__main__":
    package = Path(sys.argv[1])
    for path in sorted(package.rglob("*.py")):
        parts = path.relative_to(package).with_suffix("").parts
        parts = parts[:-1] if parts[-1] == "__init__" else parts
        if not any(part.startswith("_") for part in parts):
            for name in names(ast.parse(path.read_text()).body):
                print(f"{'.'.join(parts)}:{name}")
