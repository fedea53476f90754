//! The algorithm for one shape of product, and the call that runs it.
//!
//! cuBLASLt is column-major, and reads each row-major matrix as its transpose. So it is asked for
//! `Cᵀ = op(B)ᵀ op(A)ᵀ`: its `A` is our `B`. Its bias, one element for each row, is then one for each of our
//! columns.

use std::{ffi::c_int, sync::Arc};

use super::{
    descriptor::Descriptor,
    element::{Format, Formats},
};
use crate::{
    error::{Error, LibraryError, LibraryErrorKind},
    libraries::{
        Activation, Gemm, Math,
        api::cublaslt::{bindings as lt, bindings::Api},
        describe::sgemm::{Matrix, Product},
        handles::HandleGuard,
        load::Opaque,
    },
    types::Library,
};

/// The addresses of `A`, `B`, `C`, the bias, and the scales of `A` and `B`. What is not given is null.
pub(super) type Addresses = [u64; 6];

/// All that the choice of an algorithm depends on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Problem {
    matrices: [Matrix; 3],
    count: c_int,
    formats: Formats,
    compute: u32,
    epilogue: u32,
    rank: u8,
    alignments: [u16; 6],
}

impl Problem {
    /// `spare` counts the elements that follow `A`, `B`, `C` and the bias in their buffers.
    #[inline]
    pub(super) fn new(
        gemm: &Gemm,
        product: &Product,
        formats: Formats,
        addresses: &Addresses,
        spare: [usize; 4],
    ) -> Self {
        let mut alignments = addresses.map(alignment);
        // With no better alignment than the end of a row has, only kernels with narrower loads are offered.
        let mut narrow = |index: usize, matrix: Matrix, format: Format, spare| {
            if matrix.overhangs(format.size(), spare) {
                let of_end = alignment(matrix.columns as u64 * format.size() as u64);
                alignments[index] = alignments[index].min(of_end);
            }
        };
        for (index, format) in formats.matrices.into_iter().enumerate() {
            narrow(index, product.matrices[index], format, spare[index]);
        }
        if let Some(format) = formats.bias {
            // It is read like a padded row of `C`.
            let row = Matrix {
                leading: c_int::MAX,
                ..product.matrices[2]
            };
            narrow(2, row, format, spare[3]);
        }
        let activation = match gemm.activation {
            Activation::None => 0,
            Activation::Relu => lt::EPILOGUE_RELU,
            Activation::Gelu => lt::EPILOGUE_GELU,
        };
        let bias = formats.bias.map_or(0, |_| lt::EPILOGUE_BIAS);
        Self {
            matrices: product.matrices,
            count: product.count,
            formats,
            compute: match (product.math, formats.matrices[0]) {
                (Math::Tf32, Format::F32) => lt::COMPUTE_32F_FAST_TF32,
                _ => lt::COMPUTE_32F,
            },
            epilogue: (activation | bias).max(lt::EPILOGUE_DEFAULT),
            rank: gemm.rank,
            alignments,
        }
    }

    /// cuBLASLt cannot be told how these are aligned, and offers kernels that fault on less than 16 bytes.
    fn check_extras(&self) -> Result<(), Error> {
        let names = ["the bias", "the scale of A", "the scale of B"];
        let mut extras = names.into_iter().zip(&self.alignments[3..]);
        extras
            .find(|(_, bytes)| **bytes < 16)
            .map_or(Ok(()), |(name, bytes)| {
                let reason = format!(
                    "it is aligned to {bytes} bytes, and needs 16; copy it to a tensor of its own"
                );
                Err(Error::invalid(name, reason))
            })
    }

    fn operation(&self, api: &Arc<Api>) -> Result<Descriptor, LibraryError> {
        let mut operation = Descriptor::operation(api, self.compute)?;
        operation.set(lt::DESC_TRANSA, u32::from(self.matrices[1].transposed))?;
        operation.set(lt::DESC_TRANSB, u32::from(self.matrices[0].transposed))?;
        operation.set(lt::DESC_EPILOGUE, self.epilogue)?;
        if let Some(format) = self.formats.bias {
            operation.set(lt::DESC_BIAS_DATA_TYPE, format as u32)?;
        }
        Ok(operation)
    }

    fn layout(&self, api: &Arc<Api>, index: usize) -> Result<Descriptor, LibraryError> {
        let matrix = self.matrices[index];
        let mut layout = Descriptor::layout(api, self.formats.matrices[index], matrix)?;
        layout.set(lt::LAYOUT_BATCH_COUNT, self.count)?;
        layout.set(lt::LAYOUT_STRIDED_BATCH_OFFSET, matrix.stride)?;
        Ok(layout)
    }

    fn preference(
        &self,
        api: &Arc<Api>,
        workspace_bytes: usize,
    ) -> Result<Descriptor, LibraryError> {
        let mut preference = Descriptor::preference(api)?;
        preference.set(lt::PREF_MAX_WORKSPACE_BYTES, workspace_bytes as u64)?;
        // The other ways to split a sum round its parts to the type of `C`.
        preference.set(
            lt::PREF_REDUCTION_SCHEME_MASK,
            lt::REDUCTION_SCHEME_COMPUTE_TYPE,
        )?;
        let [a, b, c, ..] = self.alignments.map(u32::from);
        for (name, bytes) in lt::PREF_MIN_ALIGNMENT_BYTES.into_iter().zip([b, a, c, c]) {
            preference.set(name, bytes)?;
        }
        Ok(preference)
    }

    #[cold]
    fn no_algorithm(&self) -> LibraryError {
        let names = ["A", "B", "C"].into_iter().zip(self.formats.matrices);
        let each = names.zip(self.matrices).zip(self.alignments);
        let mut rejected = Vec::from_iter(each.map(|(((name, format), it), alignment)| {
            let (rows, columns, leading) = (it.rows, it.columns, it.leading);
            let batch = match self.count {
                1 => String::new(),
                _ => format!(" and matrices {}", it.stride),
            };
            format!(
                "{name} is stored as {rows} by {columns} of {format}, aligned to {alignment} bytes, \
                 with rows {leading}{batch} elements apart"
            )
        }));
        let hint = match self.formats.matrices[0].is_fp8() {
            true => {
                "fp8 needs `transpose_b(true)`, no `transpose_a`, and every row of every matrix to start at a multiple of 16 bytes, and each buffer, also the bias's, to hold the padding of its last row"
            }
            false => "most algorithms need every row to start at a multiple of 16 bytes",
        };
        rejected.push(hint.to_owned());
        LibraryError::new(
            Library::CublasLt,
            LibraryErrorKind::NoAlgorithm { rejected },
        )
    }
}

/// The alignment to tell cuBLASLt of `address`. No load is wider than 16 bytes, so the views of one buffer
/// need not have a plan for each power of two up to the 256 of an allocation.
fn alignment(address: u64) -> u16 {
    match address.trailing_zeros() {
        zeros @ ..4 => 1 << zeros,
        4..8 => 16,
        8.. => 256,
    }
}

/// An operation holds the addresses of the bias and the scales.
#[inline]
fn set_extras(operation: &mut Descriptor, addresses: &Addresses) -> Result<(), LibraryError> {
    let [.., bias, scale_a, scale_b] = *addresses;
    let extras = [
        (lt::DESC_BIAS_POINTER, bias),
        (lt::DESC_A_SCALE_POINTER, scale_b),
        (lt::DESC_B_SCALE_POINTER, scale_a),
    ];
    let mut given = extras.into_iter().filter(|&(_, address)| address != 0);
    given.try_for_each(|(name, address)| operation.set(name, address))
}

/// The algorithm for a [`Problem`].
pub(super) struct Plan {
    operation: Descriptor,
    /// Our `A`, `B` and `C`.
    layouts: [Descriptor; 3],
    offer: lt::Offer,
}

impl Plan {
    #[cold]
    pub(super) fn new(
        guard: &HandleGuard<'_, Api>,
        problem: &Problem,
        addresses: &Addresses,
        workspace_bytes: usize,
    ) -> Result<Self, Error> {
        problem.check_extras()?;
        let api = &Arc::new(guard.api().clone());
        let mut operation = problem.operation(api)?;
        set_extras(&mut operation, addresses)?;
        let layout = |index| problem.layout(api, index);
        let layouts = [layout(0)?, layout(1)?, layout(2)?];
        let [a, b, c] = layouts.each_ref().map(Descriptor::raw);
        let preference = problem.preference(api, workspace_bytes)?;

        let (capacity, mut count) = (c_int::from(problem.rank) + 1, 0);
        let mut offers = vec![lt::Offer::default(); usize::from(problem.rank) + 1];
        // SAFETY: the descriptors are live, and the call writes a count and at most `capacity` offers.
        let asked = unsafe {
            let (handle, offers) = (guard.handle.raw, offers.as_mut_ptr());
            let (operation, preference) = (operation.raw(), preference.raw());
            api.cublasLtMatmulAlgoGetHeuristic(
                handle, operation, b, a, c, c, preference, capacity, offers, &mut count,
            )
        };
        asked.map_err(|error| match error.kind() {
            LibraryErrorKind::Call {
                code: lt::STATUS_NOT_SUPPORTED,
                ..
            } => problem.no_algorithm(),
            _ => error,
        })?;
        offers.truncate(count.try_into().unwrap_or(0));
        let offer = offers.into_iter().rfind(|offer| offer.status == 0);
        Ok(Self {
            operation,
            layouts,
            offer: offer.ok_or_else(|| problem.no_algorithm())?,
        })
    }

    pub(super) fn needs_workspace(&self) -> bool {
        self.offer.workspace_bytes != 0
    }

    /// # Safety
    /// `addresses` must hold the buffers of a product with this plan's problem, and `workspace` as many bytes
    /// as it says, until `stream` has done the work.
    #[inline]
    pub(super) unsafe fn enqueue(
        &mut self,
        guard: &HandleGuard<'_, Api>,
        stream: Opaque,
        Product { alpha, beta, .. }: &Product,
        addresses: &Addresses,
        (workspace, workspace_bytes): (u64, usize),
    ) -> Result<(), LibraryError> {
        let (api, operation) = (guard.api(), &mut self.operation);
        set_extras(operation, addresses)?;
        let [a, b, c, ..] = *addresses;
        let [a_layout, b_layout, c_layout] = self.layouts.each_ref().map(Descriptor::raw);
        // SAFETY: the caller vouches for the memory, and cuBLASLt offered the algorithm for these layouts
        // and alignments.
        unsafe {
            api.cublasLtMatmul(
                guard.handle.raw,
                operation.raw(),
                alpha,
                b,
                b_layout,
                a,
                a_layout,
                beta,
                c,
                c_layout,
                c,
                c_layout,
                &self.offer.algorithm,
                workspace,
                workspace_bytes,
                stream,
            )
        }
    }
}
