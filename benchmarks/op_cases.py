"""One call of each op, as Serrate and each peer that has the op would write it.

A call is an expression over the names of `each_op.Inputs`, and `sr`, `np`, `special`, `ak`, `pl`
and `tf`. `e` is Polars' `pl.element()`.
"""

CASES: dict[str, dict[str, str]] = {}


def case(name: str, serrate: str, awkward: str = "", polars: str = "", tf: str = "") -> None:
    calls = {"serrate": serrate, "awkward": awkward, "polars": polars, "tensorflow": tf}
    CASES[name] = {engine: call for engine, call in calls.items() if call}


def ufunc(name: str, args: str, polars: str = "", tf: str = "", module: str = "np") -> None:
    """Awkward has every ufunc. `tf` is the name in `tf.math`."""
    call = f"{module}.{name}({args})"
    case(name, call, call, polars, tf and f"tf.math.{tf}({args})")


for name in ["abs", "sign", "exp", "sin", "cos", "tan", "sinh", "cosh", "tanh", "ceil", "floor"]:
    ufunc(name, "x", f"x.list.eval(e.{name}())", name)
for name in ["sqrt", "log", "log1p"]:
    ufunc(name, "u", f"u.list.eval(e.{name}())", name)
for name in ["sin", "cos", "tan", "sinh", "tanh"]:
    ufunc(f"arc{name}", "u", f"u.list.eval(e.arc{name}())", f"a{name}")
ufunc("arccosh", "w", "w.list.eval(e.arccosh())", "acosh")
for name in ["negative", "square", "reciprocal", "expm1", "rint"]:
    ufunc(name, "x", tf=name)
for name in ["log2", "log10", "trunc", "positive"]:
    ufunc(name, "u")
for name, method in [("finite", "finite"), ("inf", "infinite"), ("nan", "nan")]:
    ufunc(f"is{name}", "x", f"x.list.eval(e.is_{method}())", f"is_{name}")
for name, tf in [("erf", "erf"), ("erfc", "erfc"), ("digamma", "digamma"), ("gammaln", "lgamma")]:
    ufunc(name, "w", tf=tf, module="special")
ufunc("expit", "x", tf="sigmoid", module="special")
ufunc("log_expit", "x", tf="log_sigmoid", module="special")
for name, sign in [("add", "+"), ("subtract", "-"), ("multiply", "*"), ("divide", "/")]:
    ufunc(name, "x, w", f"x {sign} w", name)
ufunc("floor_divide", "i, j", "i // j", "floordiv")
ufunc("remainder", "i, j", "i % j", "floormod")
ufunc("power", "w, x", tf="pow")
ufunc("arctan2", "x, w", tf="atan2")
for name in ["maximum", "minimum", "equal", "not_equal"]:
    ufunc(name, "x, u", tf=name)
for name in ["less", "less_equal", "greater", "greater_equal"]:
    ufunc(name, "x, u", tf=name)
for name in ["hypot", "logaddexp", "fmod"]:
    ufunc(name, "x, w")
for name in ["logical_and", "logical_or", "logical_xor"]:
    ufunc(name, "m, n", tf=name)
ufunc("logical_not", "m", "m.list.eval(~e)", "logical_not")
for name in ["bitwise_and", "bitwise_or", "bitwise_xor", "left_shift", "right_shift"]:
    case(name, f"np.{name}(i, j)", f"np.{name}(i, j)", tf=f"tf.bitwise.{name}(i, j)")
case("invert", "~i", "~i", "i.list.eval(~e)", "tf.bitwise.invert(i)")
case("round", "sr.round(x)", "ak.round(x)", "x.list.eval(e.round())", "tf.round(x)")
for name in ["zeros_like", "ones_like"]:
    case(name, f"sr.{name}(x)", f"ak.{name}(x)", tf=f"tf.{name}(x)")
case("full_like", "sr.full_like(x, 2)", "ak.full_like(x, 2)")
case("nan_to_num", "sr.nan_to_num(x)", "ak.nan_to_num(x)")
case("copy", "sr.copy(x)", "ak.copy(x)")
case(
    "astype",
    "x.astype('float64')",
    "ak.values_astype(x, 'float64')",
    "x.cast(pl.List(pl.Float64))",
    "tf.cast(x, tf.float64)",
)
case("clip", "sr.clip(x, 0, 1)", "", "x.list.eval(e.clip(0, 1))", "tf.clip_by_value(x, 0, 1)")
case("rsqrt", "sr.rsqrt(w)", tf="tf.math.rsqrt(w)")
for name in ["squared_difference", "divide_no_nan"]:
    case(name, f"sr.{name}(x, w)", tf=f"tf.math.{name}(x, w)")
case("add_n", "sr.add_n([x, u, w])", tf="tf.add_n([x, u, w])")
case("truncatediv", "sr.truncatediv(i, j)", tf="tf.truncatediv(i, j)")
case("saturate_cast", "sr.saturate_cast(i, 'int8')", tf="tf.saturate_cast(i, tf.int8)")
case("check_numerics", "sr.check_numerics(x, 'x')", tf="tf.debugging.check_numerics(x, 'x')")
case("where", "sr.where(m, x, w)", "ak.where(m, x, w)", tf="tf.where(m, x, w)")
case("complex", "sr.complex(x, w)", tf="tf.complex(x, w)")
for name in ["real", "imag", "angle"]:
    case(name, f"sr.{name}(z)", f"ak.{name}(z)", tf=f"tf.math.{name}(z)")
ufunc("conj", "z", tf="conj")

for name, on, method, tf in [
    ("sum", "x", "sum()", "reduce_sum"),
    ("prod", "u", "agg(e.product())", "reduce_prod"),
    ("min", "x", "min()", "reduce_min"),
    ("max", "x", "max()", "reduce_max"),
    ("mean", "x", "mean()", "reduce_mean"),
    ("var", "x", "var(ddof=0)", "reduce_variance"),
    ("std", "x", "std(ddof=0)", "reduce_std"),
    ("any", "m", "any()", "reduce_any"),
    ("all", "m", "all()", "reduce_all"),
    ("argmin", "x", "arg_min()", ""),
    ("argmax", "x", "arg_max()", ""),
    ("count_nonzero", "m", "sum()", ""),
]:
    call = f"{name}({on}, axis=1)"
    case(name, f"sr.{call}", f"ak.{call}", f"{on}.list.{method}", tf and f"tf.math.{tf}({on}, 1)")
case("sum, axis 0", "sr.sum(w, axis=0)", "ak.sum(w, axis=0)", tf="tf.reduce_sum(w, 0)")
case("sum, all axes", "sr.sum(w)", "ak.sum(w)", "w.explode().sum()", "tf.reduce_sum(w)")
case("logsumexp", "sr.logsumexp(x, axis=1)", "np.log(ak.sum(np.exp(x), axis=1))")

case("x[:, 0]", "x[:, 0]", "x[:, 0]", "x.list.get(0)")
case("x[:, 1:]", "x[:, 1:]", "ak.to_packed(x[:, 1:])", "x.list.slice(1)", "x[:, 1:]")
case("x[::2]", "x[::2]", "ak.to_packed(x[::2])", "x.gather_every(2)", "x[::2]")
case("gather", "x[rows]", "ak.to_packed(x[rows])", "x.gather(rows)", "tf.gather(x, rows)")
case("take", "sr.take(table, i)", tf="tf.gather(table, i)")
case("boolean_mask", "x[m]", "ak.to_packed(x[m])", tf="tf.ragged.boolean_mask(x, m)")
case("take_along_axis", "sr.take_along_axis(x, k)", "ak.to_packed(x[k])", "x.list.gather(k)")
case("batch_gather", "sr.batch_gather(x, k)", tf="tf.gather(x, k, batch_dims=1)")
case("gather_nd", "sr.gather_nd(x, places)", tf="tf.gather_nd(x, places)")
case(
    "concatenate",
    "sr.concatenate([x, w], axis=1)",
    "ak.concatenate([x, w], axis=1)",
    "x.list.concat(w)",
    "tf.concat([x, w], 1)",
)
case("stack", "sr.stack([x, w], axis=1)", tf="tf.stack([x, w], 1)")
case("tile", "sr.tile(x, [1, 2])", tf="tf.tile(x, [1, 2])")
case("repeat", "sr.repeat(x, 2, axis=1)", polars="x.list.eval(e.repeat_by(2).explode())")
case("flip", "sr.flip(x, 1)", "ak.to_packed(x[:, ::-1])", "x.list.reverse()", "tf.reverse(x, [1])")
case("expand_dims", "sr.expand_dims(x, 2)", "x[:, :, None]", tf="tf.expand_dims(x, 2)")
case("squeeze", "sr.squeeze(column, 2)", tf="tf.squeeze(column, [2])")
case("argwhere", "sr.argwhere(m)", tf="tf.where(m)")
case("where_rows", "sr.where_rows(flags, x, w)", tf="tf.compat.v1.where(flags, x, w)")
case("flatten", "sr.flatten(x)", "ak.flatten(x)", "x.explode()", "x.merge_dims(0, 1)")
case("local_index", "sr.local_index(x)", "ak.local_index(x)")
case("arange", "sr.arange(lengths)", "", "pl.int_ranges(pl.Series(lengths), eager=True)")
CASES["arange"]["tensorflow"] = "tf.ragged.range(lengths)"
for name in ["sum", "prod", "min", "max", "mean", "sqrt_n"]:
    call = f"segment_{name}(u, i, 1000)"
    case(f"segment_{name}", f"sr.{call}", tf=f"tf.math.unsorted_{call}")

case("cumsum", "sr.cumsum(w, 1)", "", "w.list.eval(e.cum_sum())")
case("cumprod", "sr.cumprod(u, 1)", "", "u.list.eval(e.cum_prod())")
case("softmax", "sr.softmax(x, 1)", "ak.softmax(x, axis=-1)", tf="tf.nn.softmax(x)")
case("log_softmax", "sr.log_softmax(x, 1)", "np.log(ak.softmax(x, axis=-1))")
case("diff", "sr.diff(x)", "x[:, 1:] - x[:, :-1]", "x.list.diff(null_behavior='drop')")
case("sort", "sr.sort(x)", "ak.sort(x)", "x.list.sort()")
case("argsort", "sr.argsort(x)", "ak.argsort(x)", "x.list.eval(e.arg_sort())")
case("top_k", "sr.top_k(x, 3)[0]", "ak.sort(x, ascending=False)[:, :3]")
CASES["top_k"]["polars"] = "x.list.sort(descending=True).list.head(3)"
case("unique", "sr.unique(i, axis=1)", "", "i.list.unique().list.sort()")
case("median", "sr.median(x, 1)", "", "x.list.median()")
case("quantile", "sr.quantile(x, 0.9, 1)", "", "x.list.agg(e.quantile(0.9, 'linear'))")
case("searchsorted", "sr.searchsorted(rising, 0.0)", "", "rising.list.agg(e.search_sorted(0.0))")
case("isin", "sr.isin(i, some)", "", "i.list.eval(e.is_in(some.tolist()))")
case("combinations", "sr.combinations(few, 2)[1]", "ak.to_packed(ak.combinations(few, 2)['1'])")
case("cartesian", "sr.cartesian([few, few])[1]", "ak.to_packed(ak.cartesian([few, few])['1'])")
case("matmul", "vectors @ matrix", tf="tf.ragged.map_flat_values(tf.matmul, vectors, matrix)")
case("histogram", "sr.histogram(u, 50, (0, 1))[0]", "np.histogram(ak.ravel(u), 50, (0, 1))[0]")


def text(name: str, args: str, awkward: str = "", polars: str = "", tf: str | None = None) -> None:
    tf = f"strings.{name}({args})" if tf is None else tf
    case(
        f"strings.{name}",
        f"sr.strings.{name}({args})",
        awkward and f"ak.str.{awkward}",
        polars and f"{args.split(',')[0]}.list.eval(e.{polars})",
        tf and f"tf.{tf}",
    )


text("length", "s", "length(s)", "str.len_chars()")
text("substr", "s, 1, 3", "slice(s, 1, 4)", "str.slice(1, 3)")
text("strip", "s", "trim_whitespace(s)", "str.strip_chars()")
text("lower", "s", "lower(s)", "str.to_lowercase()")
text("upper", "s", "upper(s)", "str.to_uppercase()")
text("split", "s, 'e'", "split_pattern(s, 'e')", "str.split('e')")
text("join", "[s, s], '-'")
case(
    "strings.reduce_join",
    "sr.strings.reduce_join(s, 1, separator=' ')",
    "ak.str.join(s, ' ')",
    "s.list.join(' ')",
    "tf.strings.reduce_join(s, 1, separator=' ')",
)
text(
    "regex_full_match",
    "s, '.*e.*'",
    "match_substring_regex(s, '^.*e.*$')",
    "str.contains('^.*e.*$')",
)
text(
    "regex_replace",
    "s, '[aeiou]+', '_'",
    "replace_substring_regex(s, '[aeiou]+', '_')",
    "str.replace_all('[aeiou]+', '_')",
)
text("to_number", "digits", "", "cast(pl.Float32)")
text("as_string", "i", "", "cast(pl.String)")
text("encode_base64", "s", tf="io.encode_base64(s)")
text("decode_base64", "encoded", tf="io.decode_base64(encoded)")
text("decode_compressed", "zipped, 'ZLIB'", tf="io.decode_compressed(zipped, 'ZLIB')")
text("to_hash_bucket", "s, 1000")
text("to_hash_bucket_fast", "s, 1000")
text("to_hash_bucket_strong", "s, 1000, [1, 2]")
text("unicode_decode", "s, 'UTF-8'")
text("unicode_script", "i")

case("array", "sr.array(lists)", "ak.from_iter(lists)", "pl.Series(lists)")
case("tolist", "x.tolist()", "x.to_list()", "x.to_list()", "x.to_list()")
case(
    "to_padded",
    "few.to_padded(0)",
    "ak.to_numpy(ak.fill_none(ak.pad_none(few, 6, clip=True), np.float32(0)))",
    tf="few.to_tensor(0)",
)
