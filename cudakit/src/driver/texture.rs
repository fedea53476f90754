//! What the feature `texture` calls: arrays, textures, surfaces and tensor maps.

use std::ffi::c_uint;

use crate::types::TensorMapObject;

entry_points! {
    pub(crate) fn cuArray3DCreate_v2(array: *mut usize, description: *const ArrayDescription);
    pub(crate) fn cuArrayDestroy(array: usize);
    pub(crate) fn cuTexObjectCreate(
        texture: *mut u64, resource: *const ResourceDescription,
        sampling: *const TextureDescription, view: usize,
    );
    pub(crate) fn cuTexObjectDestroy(texture: u64);
    pub(crate) fn cuSurfObjectCreate(surface: *mut u64, resource: *const ResourceDescription);
    pub(crate) fn cuSurfObjectDestroy(surface: u64);
    pub(crate) fn cuTensorMapEncodeTiled(
        map: *mut TensorMapObject, element: c_uint, rank: u32, address: u64,
        axes: *const u64, strides: *const u64, tile: *const u32, steps: *const u32,
        interleave: c_uint, swizzle: c_uint, promotion: c_uint, fill: c_uint,
    ) since 12.0;
}

structs! {
    struct ArrayDescription as CUDA_ARRAY3D_DESCRIPTOR {
        extent as "Width": [usize; 3],
        format as "Format": c_uint,
        channels as "NumChannels": c_uint,
        flags as "Flags": c_uint,
    }

    // The union is seen as `pitch2D`, which the other members begin as.
    struct ResourceDescription as CUDA_RESOURCE_DESC {
        kind as "resType": c_uint,
        handle as "res.pitch2D.devPtr": u64,
        format as "res.pitch2D.format": c_uint,
        channels as "res.pitch2D.numChannels": c_uint,
        width as "res.linear.sizeInBytes": usize,
        height as "res.pitch2D.height": usize,
        pitch as "res.pitch2D.pitchInBytes": usize,
        _rest: [u32; 24],
    } where {
        handle as "res.array.hArray", width as "res.pitch2D.width",
    }

    struct TextureDescription as CUDA_TEXTURE_DESC {
        addressing as "addressMode": [c_uint; 3],
        filter as "filterMode": c_uint,
        flags as "flags": c_uint,
        _mipmaps: [u32; 5],
        border as "borderColor": [f32; 4],
        _reserved: [u32; 12],
    }
}

constants! {
    CUDA_ERROR_INVALID_VALUE = 1,
    CUDA_ARRAY3D_SURFACE_LDST = 2,
    CU_AD_FORMAT_UNSIGNED_INT8 = 0x01,
    CU_AD_FORMAT_UNSIGNED_INT16 = 0x02,
    CU_AD_FORMAT_UNSIGNED_INT32 = 0x03,
    CU_AD_FORMAT_SIGNED_INT8 = 0x08,
    CU_AD_FORMAT_SIGNED_INT16 = 0x09,
    CU_AD_FORMAT_SIGNED_INT32 = 0x0a,
    CU_AD_FORMAT_HALF = 0x10,
    CU_AD_FORMAT_FLOAT = 0x20,
    CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT = 14,
    CU_RESOURCE_TYPE_ARRAY = 0,
    CU_RESOURCE_TYPE_LINEAR = 2,
    CU_RESOURCE_TYPE_PITCH2D = 3,
    CU_TENSOR_MAP_DATA_TYPE_UINT8 = 0,
    CU_TENSOR_MAP_DATA_TYPE_UINT16 = 1,
    CU_TENSOR_MAP_DATA_TYPE_UINT32 = 2,
    CU_TENSOR_MAP_DATA_TYPE_INT32 = 3,
    CU_TENSOR_MAP_DATA_TYPE_UINT64 = 4,
    CU_TENSOR_MAP_DATA_TYPE_INT64 = 5,
    CU_TENSOR_MAP_DATA_TYPE_FLOAT16 = 6,
    CU_TENSOR_MAP_DATA_TYPE_FLOAT32 = 7,
    CU_TENSOR_MAP_DATA_TYPE_FLOAT64 = 8,
    CU_TENSOR_MAP_DATA_TYPE_BFLOAT16 = 9,
    CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE = 0,
    CU_TENSOR_MAP_INTERLEAVE_NONE = 0,
    CU_TENSOR_MAP_L2_PROMOTION_NONE = 0,
    CU_TENSOR_MAP_SWIZZLE_NONE = 0,
    CU_TENSOR_MAP_SWIZZLE_32B = 1,
    CU_TENSOR_MAP_SWIZZLE_64B = 2,
    CU_TENSOR_MAP_SWIZZLE_128B = 3,
    CU_TRSF_READ_AS_INTEGER = 1,
    CU_TRSF_NORMALIZED_COORDINATES = 2,
    CU_TR_ADDRESS_MODE_WRAP = 0,
    CU_TR_ADDRESS_MODE_CLAMP = 1,
    CU_TR_ADDRESS_MODE_MIRROR = 2,
    CU_TR_ADDRESS_MODE_BORDER = 3,
    CU_TR_FILTER_MODE_POINT = 0,
    CU_TR_FILTER_MODE_LINEAR = 1,
}

#[cfg(all(test, unix, feature = "interop"))]
#[test]
fn a_tensor_map_is_that_of_cuda_12_and_13() {
    super::abi::tests::check(&layout!(TensorMapObject as CUtensorMap {}));
}
