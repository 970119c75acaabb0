"""ICU's number for the script of every code point."""

import functools

import numpy as np
from numpy.typing import NDArray

from serrate.extras import require

# ISO 15924 names in the order of ICU's `UScriptCode`, ten to a line. No code point has a dash's.
_NAMES = """
    Zyyy Zinh Arab Armn Beng Bopo Cher Copt Cyrl Dsrt
    Deva Ethi Geor Goth Grek Gujr Guru Hani Hang Hebr
    Hira Knda Kana Khmr Laoo Latn Mlym Mong Mymr Ogam
    Ital Orya Runr Sinh Syrc Taml Telu Thaa Thai Tibt
    Cans Yiii Tglg Hano Buhd Tagb Brai Cprt Limb Linb
    Osma Shaw Tale Ugar ---- Bugi Glag Khar Sylo Talu
    Tfng Xpeo Bali Batk ---- Brah Cham ---- ---- ----
    ---- Egyp ---- ---- ---- Hmng Hung ---- Java Kali
    ---- ---- Lepc Lina Mand ---- Mero Nkoo Orkh Perm
    Phag Phnx Plrd ---- ---- ---- ---- ---- ---- Vaii
    ---- Xsux ---- Zzzz Cari ---- Lana Lyci Lydi Olck
    Rjng Saur Sgnw Sund ---- Mtei Armi Avst Cakm ----
    Kthi Mani Phli Phlp ---- Prti Samr Tavt ---- ----
    Bamu Lisu ---- Sarb Bass Dupl Elba Gran ---- ----
    Mend Merc Narb Nbat Palm Sind Wara ---- ---- Mroo
    Nshu Shrd Sora Takr Tang ---- Hluw Khoj Tirh Aghb
    Mahj Ahom Hatr Modi Mult Pauc Sidd Adlm Bhks Marc
    Newa Osge ---- ---- ---- Gonm Soyo Zanb Dogr Gong
    Maka Medf Rohg Sogd Sogo Elym Hmnp Nand Wcho Chrs
    Diak Kits Yezi Cpmn Ougr Tnsa Toto Vith Kawi Nagm
    ---- Gara Gukh Krai Onao Sunu Todr Tutg
"""


@functools.cache
def script_table() -> NDArray[np.int16]:
    """An entry for each code point, and then -1. Scripts newer than `_NAMES` count as unknown."""
    scripts = require("fontTools.unicodedata.Scripts", "`strings.unicode_script`")
    numbers = {name: number for number, name in enumerate(_NAMES.split())}
    of_range = [numbers.get(name, numbers["Zzzz"]) for name in scripts.VALUES]
    sizes = np.diff([*scripts.RANGES, 0x110000, 0x110001])
    return np.repeat(np.array([*of_range, -1], np.int16), sizes)
