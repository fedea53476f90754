// Texture objects, whose descriptions differ between the two APIs.

namespace {

// The driver has 1, 2 or 4 channels, all of one size.
cudaError_t format_of(const cudaChannelFormatDesc& it, CUarray_format* format, unsigned* channels) {
    *channels = it.z ? 4 : it.y ? 2 : 1;
    bool is_even = it.y == (*channels > 1 ? it.x : 0) && it.z == (*channels > 2 ? it.x : 0);
    REQUIRE(is_even && it.w == it.z, cudaErrorInvalidChannelDescriptor);
    static const struct {
        cudaChannelFormatKind kind;
        int bits;
        CUarray_format format;
    } formats[] = {
        {cudaChannelFormatKindUnsigned, 8, CU_AD_FORMAT_UNSIGNED_INT8},
        {cudaChannelFormatKindUnsigned, 16, CU_AD_FORMAT_UNSIGNED_INT16},
        {cudaChannelFormatKindUnsigned, 32, CU_AD_FORMAT_UNSIGNED_INT32},
        {cudaChannelFormatKindSigned, 8, CU_AD_FORMAT_SIGNED_INT8},
        {cudaChannelFormatKindSigned, 16, CU_AD_FORMAT_SIGNED_INT16},
        {cudaChannelFormatKindSigned, 32, CU_AD_FORMAT_SIGNED_INT32},
        {cudaChannelFormatKindFloat, 16, CU_AD_FORMAT_HALF},
        {cudaChannelFormatKindFloat, 32, CU_AD_FORMAT_FLOAT},
    };
    for (const auto& known : formats) {
        *format = known.format;
        if (known.kind == it.f && known.bits == it.x) return cudaSuccess;
    }
    return cudaErrorInvalidChannelDescriptor;
}

cudaError_t format_of(CUarray array, CUarray_format* format) {
    CUDA_ARRAY3D_DESCRIPTOR description;
    TRY(DRIVER(cuArray3DGetDescriptor)(&description, array));
    *format = description.Format;
    return cudaSuccess;
}

cudaError_t describe(const cudaResourceDesc& from, CUDA_RESOURCE_DESC* to, CUarray_format* format) {
    to->resType = static_cast<CUresourcetype>(from.resType);
    switch (from.resType) {
    case cudaResourceTypeArray:
        to->res.array.hArray = reinterpret_cast<CUarray>(from.res.array.array);
        return format_of(to->res.array.hArray, format);
    case cudaResourceTypeMipmappedArray: {
        auto levels = reinterpret_cast<CUmipmappedArray>(from.res.mipmap.mipmap);
        to->res.mipmap.hMipmappedArray = levels;
        CUarray largest;
        TRY(DRIVER(cuMipmappedArrayGetLevel)(&largest, levels, 0));
        return format_of(largest, format);
    }
    case cudaResourceTypeLinear:
        TRY(format_of(from.res.linear.desc, format, &to->res.linear.numChannels));
        to->res.linear.format = *format;
        to->res.linear.devPtr = address(from.res.linear.devPtr);
        to->res.linear.sizeInBytes = from.res.linear.sizeInBytes;
        return cudaSuccess;
    case cudaResourceTypePitch2D:
        TRY(format_of(from.res.pitch2D.desc, format, &to->res.pitch2D.numChannels));
        to->res.pitch2D.format = *format;
        to->res.pitch2D.devPtr = address(from.res.pitch2D.devPtr);
        to->res.pitch2D.width = from.res.pitch2D.width;
        to->res.pitch2D.height = from.res.pitch2D.height;
        to->res.pitch2D.pitchInBytes = from.res.pitch2D.pitchInBytes;
        return cudaSuccess;
    default:
        return cudaErrorInvalidValue;
    }
}

cudaError_t describe(const cudaTextureDesc& from, CUarray_format format, CUDA_TEXTURE_DESC* to) {
    bool is_wide = format == CU_AD_FORMAT_UNSIGNED_INT32 || format == CU_AD_FORMAT_SIGNED_INT32;
    bool is_integer = format <= CU_AD_FORMAT_SIGNED_INT32;
    bool is_float = format == CU_AD_FORMAT_HALF || format == CU_AD_FORMAT_FLOAT;
    bool is_normalized = from.readMode == cudaReadModeNormalizedFloat;
    if (is_wide || (is_integer && !is_normalized)) {
        REQUIRE(from.filterMode != cudaFilterModeLinear, cudaErrorInvalidFilterSetting);
        to->flags |= CU_TRSF_READ_AS_INTEGER;
    }
    REQUIRE(!is_normalized || !(is_wide || is_float), cudaErrorInvalidNormSetting);
    if (from.normalizedCoords) to->flags |= CU_TRSF_NORMALIZED_COORDINATES;
    if (from.sRGB) to->flags |= CU_TRSF_SRGB;
    if (from.disableTrilinearOptimization) to->flags |= CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION;
    if (from.seamlessCubemap) to->flags |= CU_TRSF_SEAMLESS_CUBEMAP;
    for (int axis = 0; axis < 3; axis++) {
        to->addressMode[axis] = static_cast<CUaddress_mode>(from.addressMode[axis]);
    }
    to->filterMode = static_cast<CUfilter_mode>(from.filterMode);
    to->mipmapFilterMode = static_cast<CUfilter_mode>(from.mipmapFilterMode);
    to->maxAnisotropy = from.maxAnisotropy;
    to->mipmapLevelBias = from.mipmapLevelBias;
    to->minMipmapLevelClamp = from.minMipmapLevelClamp;
    to->maxMipmapLevelClamp = from.maxMipmapLevelClamp;
    memcpy(to->borderColor, from.borderColor, sizeof to->borderColor);
    return cudaSuccess;
}

}  // namespace

extern "C" cudaChannelFormatDesc CUDARTAPI cudaCreateChannelDesc(int x, int y, int z, int w,
                                                                 cudaChannelFormatKind kind) {
    return {x, y, z, w, kind};
}

API cudaCreateTextureObject(cudaTextureObject_t* object, const cudaResourceDesc* resource,
                            const cudaTextureDesc* texture, const cudaResourceViewDesc* view) {
    TRY(enter());
    REQUIRE(object && resource && texture, cudaErrorInvalidValue);
    CUDA_RESOURCE_DESC driver_resource;
    memset(&driver_resource, 0, sizeof driver_resource);
    CUDA_TEXTURE_DESC driver_texture{};
    CUDA_RESOURCE_VIEW_DESC driver_view{};
    CUarray_format format;
    TRY(describe(*resource, &driver_resource, &format));
    TRY(describe(*texture, format, &driver_texture));
    // The two structs begin alike, and the driver's ends in reserved words.
    if (view) memcpy(&driver_view, view, offsetof(CUDA_RESOURCE_VIEW_DESC, reserved));
    return report(DRIVER(cuTexObjectCreate)(object, &driver_resource, &driver_texture,
                                            view ? &driver_view : nullptr));
}

API cudaDestroyTextureObject(cudaTextureObject_t object) { FORWARD(cuTexObjectDestroy, object); }
