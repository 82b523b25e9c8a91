//! Cuts a kernel's name down to what it does.

use super::signature::{Signature, own_name};

/// The most characters of a short name, before it is told from its neighbours.
const MAX_CHARS: usize = 48;

/// Templates through which a library runs many operations: a part of the qualified name, and what
/// stands for it. The operation is among the arguments.
const LAUNCHERS: [(&str, &str); 8] = [
    ("elementwise_kernel", "elementwise"),
    ("native::reduce_kernel", "reduce"),
    ("multi_tensor_apply_kernel", "multi_tensor"),
    ("_parallel_launch_", "kokkos"),
    ("::_kernel_agent", "thrust"),
    ("for_each::static_kernel", "for_each"),
    ("transform::transform_kernel", "transform"),
    ("cutlass", ""),
];

/// Arguments that name no operation, whole and by a part of their name.
const PLAIN_TYPES: &str = "void bool char short int long float double signed unsigned const true \
    false Half BFloat16 __half __nv_bfloat16 complex array Array tuple null_type OpaqueType \
    wrapped_function for_each_f";
const WRAPPERS: &str = "gpu_ enable_ olicy terator rapper Metadata Calculator _ptr _tag \
    _predicate _transform_f naryFunctor naryOp PointwiseOp ReduceOp Parallel Combined";

/// What libraries put around the name of an operation.
const PREFIXES: &str = "CUDAFunctorOnSelf_ CUDAFunctorOnOther_ CUDAFunctor_ launch_ __";
const SUFFIXES: &str = "_impl Impl _cuda _kernel CUDAKernel Functor _functor Ops";

/// The words of a generated name that nearly all its neighbours have too, and the beginnings of such.
const FILLER: &str = "sm70 sm75 sm80 sm86 sm89 sm90 sm100 sm120 75 80 xmma wmma tensorop execute \
    segment k off kernel 5x cublas cudnn ldg8 f2f stages fused";
const FILLER_STARTS: &str = "warpsize warpgroupsize tensor16 align stage";

pub(super) fn of(full: &str) -> String {
    let plain = full.replace("(anonymous namespace)::", "");
    match Signature::parse(&plain) {
        Some(signature) => fit(&of_function(&signature)),
        None => fit(full),
    }
}

fn of_function(signature: &Signature<'_>) -> String {
    let name = own_name(signature.function);
    let launcher = LAUNCHERS
        .iter()
        .find(|(part, _)| signature.function.contains(part));
    let whole = format!("{name}{}", signature.arguments);
    match launcher.zip(operation(signature)) {
        Some(((_, ""), operation)) => operation.to_owned(),
        Some(((_, label), operation)) => format!("{label}<{operation}>"),
        None if whole.len() <= MAX_CHARS => whole,
        None => name.to_owned(),
    }
}

/// The outermost argument that is neither a plain type nor a wrapper.
fn operation<'a>(signature: &Signature<'a>) -> Option<&'a str> {
    let mut name = signature.argument_names().into_iter().find(|name| {
        !name.starts_with(|c: char| c.is_ascii_digit())
            && !PLAIN_TYPES.split(' ').any(|plain| plain == *name)
            && !WRAPPERS.split(' ').any(|part| name.contains(part))
    })?;
    let left = |rest: &&str| !rest.is_empty();
    for prefix in PREFIXES.split(' ') {
        name = name.strip_prefix(prefix).filter(left).unwrap_or(name);
    }
    for suffix in SUFFIXES.split(' ') {
        name = name.strip_suffix(suffix).filter(left).unwrap_or(name);
    }
    Some(name)
}

/// Drops filler from a name that is too long, and then its middle: a generated name ends in its
/// tile, its layout or its number.
fn fit(name: &str) -> String {
    if name.chars().count() <= MAX_CHARS {
        return name.to_owned();
    }
    let mut words: Vec<&str> = Vec::new();
    for word in name
        .split('_')
        .map(|word| word.trim_start_matches("tilesize"))
    {
        let is_filler = FILLER.split(' ').any(|filler| filler == word)
            || FILLER_STARTS
                .split(' ')
                .any(|start| word.starts_with(start));
        if !word.is_empty() && !is_filler {
            words.push(word);
        }
    }
    let kept = Some(words.join("_")).filter(|kept| !kept.is_empty());
    let chars = Vec::from_iter(kept.as_deref().unwrap_or(name).chars());
    if chars.len() <= MAX_CHARS {
        return String::from_iter(chars);
    }
    let tail = MAX_CHARS / 3;
    let (head, tail) = (&chars[..MAX_CHARS - tail - 3], &chars[chars.len() - tail..]);
    format!("{}...{}", String::from_iter(head), String::from_iter(tail))
}
