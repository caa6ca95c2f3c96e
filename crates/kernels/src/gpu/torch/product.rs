//! Exact products of whole numbers and bytes.

use tch::{Kind, TchError, Tensor};

/// cuBLAS has 8-bit kernels only for some sizes, and always for multiples of this.
const ALIGNMENT: usize = 32;
/// The most products of two bytes whose sum is sure to fit 32 bits.
pub const DEEPEST: usize = (1 << 17) - ALIGNMENT;

/// Adds zeros to the last two axes, up to sizes that cuBLAS takes.
pub fn aligned(tensor: &Tensor) -> Result<Tensor, TchError> {
    let spare = |len: &i64| (*len as usize).next_multiple_of(ALIGNMENT) as i64 - len;
    let padding =
        Vec::from_iter(tensor.size().iter().rev().take(2).flat_map(|len| [0, spare(len)]));
    tensor.f_constant_pad_nd(padding)?.f_contiguous()
}

/// The first `columns` of `left·rightᵀ`, added up as `kind`.
///
/// `left` holds integers of at most `8·digits - 2` bits, and `right` is [`aligned`] signed bytes.
pub fn product(
    left: &Tensor,
    digits: i64,
    right: &Tensor,
    columns: usize,
    kind: Kind,
) -> Result<Tensor, TchError> {
    // After this, a number's bytes are its digits from -128 to 127.
    let carries = (0..digits - 1).map(|digit| 0x80 << (8 * digit)).sum::<i64>();
    let bytes = left
        .f_add_scalar(carries)?
        .f_bitwise_xor_(carries)?
        .f_contiguous()?
        .f_view_dtype(Kind::Int8)?;
    let (rows, depth) = left.size2()?;
    let planes =
        aligned(&bytes.f_view([rows, depth, -1])?.f_narrow(2, 0, digits)?.f_permute([2, 0, 1])?)?;
    let products = planes.f_flatten(0, 1)?.f_internal_int_mm(&right.f_tr()?)?;
    let products = products
        .f_view([digits, planes.size()[1], -1])?
        .f_narrow(1, 0, rows)?
        .f_narrow(2, 0, columns as i64)?;
    let highest = products.f_select(0, digits - 1)?.f_to_kind(kind)?;
    (0..digits - 1).rev().try_fold(highest, |total, digit| {
        total.f_mul_scalar(256)?.f_add_(&products.f_select(0, digit)?)
    })
}
