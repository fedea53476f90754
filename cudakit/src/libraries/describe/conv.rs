//! One convolution.

use std::ffi::c_int;

use super::Math;
use crate::{
    error::Error,
    size::{element_count, to_c_int},
};

/// A two-dimensional convolution of `f32` images, as neural networks mean it: the filter is not
/// flipped.
///
/// It computes `y = relu(conv(x, w) + bias + residual)`, where the last three are optional.
///
/// | Tensor | Shape |
/// |---|---|
/// | input `x` | `[batch, channels, height, width]` |
/// | filter `w` | `[outputs, channels / groups, height, width]` |
/// | `bias` | `[outputs]` |
/// | output `y`, `residual` | [`output_shape`](Self::output_shape) |
///
/// Pairs are `[vertical, horizontal]`.
///
/// ```
/// use cudakit::Conv2d;
///
/// let conv = Conv2d::new([8, 3, 32, 32], [16, 3, 3, 3]).stride([2, 2]).padding([1, 1]);
/// assert_eq!(conv.bias(true).relu(true).output_shape()?, [8, 16, 16, 16]);
/// # Ok::<(), cudakit::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[must_use]
pub struct Conv2d {
    pub(crate) input: [usize; 4],
    pub(crate) filter: [usize; 4],
    stride: [usize; 2],
    padding: [usize; 2],
    dilation: [usize; 2],
    groups: usize,
    pub(crate) bias: bool,
    pub(crate) residual: bool,
    pub(crate) relu: bool,
    pub(crate) math: Math,
}

/// A convolution's numbers, checked, as cuDNN takes them.
#[derive(Debug, Clone, Copy)]
#[cfg_attr(not(feature = "libraries"), expect(dead_code))]
pub(crate) struct Geometry {
    pub(crate) input: [c_int; 4],
    pub(crate) filter: [c_int; 4],
    pub(crate) output: [c_int; 4],
    pub(crate) stride: [c_int; 2],
    pub(crate) padding: [c_int; 2],
    pub(crate) dilation: [c_int; 2],
    pub(crate) groups: c_int,
}

impl Conv2d {
    /// A convolution of tensors of these shapes, in strict FP32, with nothing added.
    pub const fn new(input: [usize; 4], filter: [usize; 4]) -> Self {
        Self {
            input,
            filter,
            stride: [1; 2],
            padding: [0; 2],
            dilation: [1; 2],
            groups: 1,
            bias: false,
            residual: false,
            relu: false,
            math: Math::Fp32,
        }
    }

    /// The step from one window to the next. The default is 1.
    pub const fn stride(self, stride: [usize; 2]) -> Self {
        Self { stride, ..self }
    }

    /// The zeros added on each side of the input. The default is none.
    pub const fn padding(self, padding: [usize; 2]) -> Self {
        Self { padding, ..self }
    }

    /// The step between the elements that one window reads. The default is 1.
    pub const fn dilation(self, dilation: [usize; 2]) -> Self {
        Self { dilation, ..self }
    }

    /// Splits the channels and the outputs into groups that do not mix. The default is 1.
    pub const fn groups(self, groups: usize) -> Self {
        Self { groups, ..self }
    }

    /// Whether a bias is added to each output channel.
    pub const fn bias(self, bias: bool) -> Self {
        Self { bias, ..self }
    }

    /// Whether a tensor of the output's shape is added.
    pub const fn residual(self, residual: bool) -> Self {
        Self { residual, ..self }
    }

    /// Whether negative results become zero, after the bias and the residual.
    pub const fn relu(self, relu: bool) -> Self {
        Self { relu, ..self }
    }

    /// Strict FP32, which is the default, or TF32.
    pub const fn math(self, math: Math) -> Self {
        Self { math, ..self }
    }

    /// The output's shape: `[batch, outputs, height, width]`.
    ///
    /// # Errors
    /// [`Error::Invalid`] if the shapes and settings do not agree, and [`Error::TooLarge`] if a
    /// number, or a tensor's count of elements, is above `i32::MAX`.
    pub fn output_shape(&self) -> Result<[usize; 4], Error> {
        Ok(self.resolve()?.output_shape())
    }

    pub(crate) fn resolve(&self) -> Result<Geometry, Error> {
        let input = tensor("the input", self.input)?;
        let filter = tensor("the filter", self.filter)?;
        let stride = positive("the stride", self.stride)?;
        let dilation = positive("the dilation", self.dilation)?;
        let padding = c_ints("the padding", self.padding)?;
        let [groups] = positive("the number of groups", [self.groups])?;
        positive("the filter's window", [self.filter[2], self.filter[3]])?;
        self.check_groups()?;
        let (height, width) = (self.windows(0)?, self.windows(1)?);
        let output = tensor("the output", [self.input[0], self.filter[0], height, width])?;
        Ok(Geometry {
            input,
            filter,
            output,
            stride,
            padding,
            dilation,
            groups,
        })
    }

    fn check_groups(&self) -> Result<(), Error> {
        let ([outputs, each, ..], channels, groups) = (self.filter, self.input[1], self.groups);
        let reason = if each.checked_mul(groups) != Some(channels) {
            format!("{groups} groups of {each} channels do not make the input's {channels}")
        } else if !outputs.is_multiple_of(groups) {
            format!("its {outputs} outputs do not divide into {groups} groups")
        } else {
            return Ok(());
        };
        Err(Error::invalid("the filter", reason))
    }

    /// The number of windows along an axis, once the other checks have passed.
    fn windows(&self, axis: usize) -> Result<usize, Error> {
        let padded = self.padding[axis]
            .saturating_mul(2)
            .saturating_add(self.input[2 + axis]);
        to_c_int("the padded input", padded)?;
        let reach = self.dilation[axis]
            .saturating_mul(self.filter[2 + axis] - 1)
            .saturating_add(1);
        match padded.checked_sub(reach) {
            Some(slack) => Ok(slack / self.stride[axis] + 1),
            None => {
                let unit = ["rows", "columns"][axis];
                let reason = format!("it spans {reach} {unit}, and the padded input has {padded}");
                Err(Error::invalid("the filter", reason))
            }
        }
    }
}

impl Geometry {
    pub(crate) fn output_shape(&self) -> [usize; 4] {
        self.output.map(|size| size as usize)
    }
}

fn tensor(what: &'static str, shape: [usize; 4]) -> Result<[c_int; 4], Error> {
    to_c_int(what, element_count(&shape).unwrap_or(usize::MAX))?;
    c_ints(what, shape)
}

fn positive<const N: usize>(what: &'static str, sizes: [usize; N]) -> Result<[c_int; N], Error> {
    if sizes.contains(&0) {
        return Err(Error::invalid(what, "it must be at least 1"));
    }
    c_ints(what, sizes)
}

fn c_ints<const N: usize>(what: &'static str, sizes: [usize; N]) -> Result<[c_int; N], Error> {
    let mut converted = [0; N];
    for (to, size) in converted.iter_mut().zip(sizes) {
        *to = to_c_int(what, size)?;
    }
    Ok(converted)
}

#[cfg(test)]
mod tests {
    use super::*;

    const CONV: Conv2d = Conv2d::new([2, 4, 9, 7], [6, 4, 3, 2]);

    #[test]
    fn each_axis_has_its_own_stride_padding_and_dilation() {
        let conv = CONV.stride([2, 3]).padding([1, 0]).dilation([1, 3]);
        assert_eq!(conv.output_shape().unwrap(), [2, 6, 5, 2]);
    }

    #[test]
    fn a_tensor_may_be_empty() {
        let padding_alone = Conv2d::new([0, 0, 0, 0], [5, 0, 1, 1]).padding([1, 2]);
        assert_eq!(padding_alone.output_shape().unwrap(), [0, 5, 2, 4]);
    }

    #[test]
    fn settings_that_disagree_are_named() {
        for (conv, says) in [
            (CONV.stride([1, 0]), "the stride"),
            (CONV.dilation([0, 1]), "the dilation"),
            (CONV.groups(0), "groups"),
            (CONV.groups(2), "2 groups of 4 channels"),
            (CONV.dilation([5, 1]), "spans 11 rows"),
            (
                Conv2d::new([1, 4, 3, 3], [3, 2, 1, 1]).groups(2),
                "3 outputs",
            ),
            (Conv2d::new([1, 1, 3, 3], [1, 1, 0, 1]), "window"),
        ] {
            let error = conv.output_shape().unwrap_err();
            assert!(matches!(error, Error::Invalid { .. }), "{error:?}");
            assert!(error.to_string().contains(says), "{error}");
        }
    }

    #[test]
    fn sizes_that_cudnn_cannot_take_are_refused() {
        for conv in [
            CONV.padding([1 << 30, 0]),
            CONV.padding([1 << 16, 1 << 16]),
            CONV.stride([usize::MAX, 1]),
            Conv2d::new([usize::MAX; 4], [1; 4]),
        ] {
            assert!(
                matches!(conv.output_shape(), Err(Error::TooLarge { .. })),
                "{conv:?}"
            );
        }
    }
}
