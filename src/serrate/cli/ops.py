"""`serrate ops`: lists the ops, or describes one."""

import difflib
import importlib

from click import argument, command, echo

from serrate.ops import OPS
from serrate.runtime.eager import function_of


@command()
@argument("name", required=False)
def ops(name: str | None) -> None:
    """List the ops, or describe the one with this NAME."""
    importlib.import_module("serrate.strings")  # which registers its ops
    public = {each: op for each, op in OPS.items() if op.is_public}
    if name is None:
        own = {each: op for each, op in sorted(public.items()) if op.full_name == each}
        for each, op in own.items():
            echo(f"{each:{max(map(len, own))}}  {op.definition.summary}")
    elif (name := name.removeprefix("sr.")) in public:
        function = function_of(public[name])
        echo(f"sr.{name}{function.__signature__}\n\n{function.__doc__}")
    else:
        near = difflib.get_close_matches(name, public)
        advice = f"Did you mean {' or '.join(near)}?" if near else "`serrate ops` lists them."
        raise ValueError(f"There is no op {name!r}. {advice}")
