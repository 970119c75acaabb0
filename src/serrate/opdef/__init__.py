"""The language in which an op's signature is written, and the check of a call against one."""

from serrate.opdef.definition import OpDef, OpDefError
from serrate.opdef.parts import Arg, Attr

__all__ = ["Arg", "Attr", "OpDef", "OpDefError"]
