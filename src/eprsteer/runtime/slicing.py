"""Reduce a module's syntax tree to what one of its definitions depends on."""

import ast
import copy
import re

# With these, code can reach a definition without naming it.
_DYNAMIC_LOOKUP = re.compile(r"(?<!\.)\b(globals|eval|exec)\(|sys\.modules|__subclasses__")


def _split_imports(statement: ast.stmt) -> list[ast.stmt]:
    """Give each imported name a statement of its own."""
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return [copy.replace(statement, names=[alias]) for alias in statement.names]
    return [statement]


def _get_defined_name(statement: ast.stmt) -> str | None:
    """Return the name that a statement binds, or None if it may have any other effect."""
    match statement:
        case ast.FunctionDef(decorator_list=[]) | ast.ClassDef(decorator_list=[]):
            return statement.name
        case ast.If(test=test, orelse=[]) if ast.unparse(test) == "__name__ == '__main__'":
            return "__main__"  # it never runs on import
        case ast.Import(names=[alias]) | ast.ImportFrom(names=[alias]):
            return (alias.asname or alias.name).partition(".")[0]
        case ast.Assign(targets=[ast.Name(id=name)]):
            return None if any(isinstance(node, ast.Call) for node in ast.walk(statement)) else name
    return None


def _list_used_names(tree: ast.AST) -> set[str]:
    """Return the names that `tree` reads, and those that it updates in place."""
    targets = tree.targets if isinstance(tree, ast.Assign) else []
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and node not in targets}


def slice_module(tree: ast.Module, name: str) -> ast.Module:
    """Drop the functions and classes that `name` cannot reach, and the imports and constants that only they use."""
    if not name or _DYNAMIC_LOOKUP.search(ast.unparse(tree)):
        return tree
    statements = [part for statement in tree.body for part in _split_imports(statement)]
    defined = {statement: _get_defined_name(statement) for statement in statements}
    used = {statement: _list_used_names(statement) for statement in statements}
    used_anywhere = set().union(*used.values())
    # An import that nothing uses is there for its side effect, so it stays, as does every unnamed statement.
    required = {name, None} | {
        defined[statement]
        for statement in statements
        if not isinstance(statement, ast.FunctionDef | ast.ClassDef | ast.If)
        and defined[statement] not in used_anywhere
    }
    while missing := {each for x in statements if defined[x] in required for each in used[x]} - required:
        required |= missing
    return ast.Module([statement for statement in statements if defined[statement] in required])
