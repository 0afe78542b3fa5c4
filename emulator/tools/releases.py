"""All that the emulator knows about a particular release of PyTorch."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Release:
    version: str
    # The name of its source in Debian's and Ubuntu's archives.
    debian_archive: str
    # Of the files that the build reads, as source.digest computes it.
    digest: str
    # The files that --ops=core needs, and those that the other operators add. They are under
    # aten/src/ATen, and one with no folder is in native/cuda.
    core_units: str
    other_units: str
    # Of these files the core operators need little. A core build keeps the AT_DISPATCH calls whose
    # name starts with one of these words, and leaves out the statements that match the pattern.
    core_dispatches: dict[str, str]
    not_core: str
    # A file, a regular expression, and what replaces it.
    patches: tuple[tuple[str, str, str], ...]
    # A GPU runs the jiterator's strings for these, and we run the branch beside each string.
    jitted_operators: str


TORCH_2_6 = Release(
    version="2.6.0",
    debian_archive="pytorch_2.6.0+dfsg.orig.tar.xz",
    digest="d3d02a8ef28a51f46c36cd380f2a4b1d9b53cc5d0fd12415db5da7be6a4665df",
    core_units="""
        Activation.cpp ActivationEluKernel.cu ActivationPreluKernel.cu ActivationThresholdKernel.cu
        AdaptiveAveragePooling.cu AdaptiveMaxPooling2d.cu AveragePool2d.cu BinaryDivTrueKernel.cu
        BinaryMiscOpsKernels.cu BinaryMulKernel.cu Blas.cpp CUDAScalar.cu CompareEQKernel.cu Copy.cu
        DilatedMaxPool2d.cu FillKernel.cu IndexKernel.cpp IndexKernel.cu Indexing.cu Loss.cu
        NLLLoss2d.cu Nonzero.cu PointwiseOpsKernel.cu Reduce.cu ReduceMomentKernel.cu ReduceOps.cpp
        ReduceSumProdKernel.cu Resize.cpp ScatterGatherKernel.cu Shape.cu SoftMax.cu
        TensorCompare.cpp TensorCompare.cu TensorFactories.cu TensorShapeCUDA.cpp UfuncCUDA_add.cu
        UnaryGeometricAcoshKernel.cu UnaryOpsKernel.cu UnarySignKernels.cu UpSampleBicubic2d.cu
        UpSampleBilinear2d.cu UpSampleNearest2d.cu cuda/EmptyTensor.cpp cuda/detail/IndexUtils.cu
    """,
    other_units="""
        AbsKernel.cu ActivationGeluKernel.cu ActivationGluKernel.cu ActivationHardshrinkKernel.cu
        ActivationHardsigmoidKernel.cu ActivationHardswishKernel.cu ActivationHardtanhKernel.cu
        ActivationLeakyReluKernel.cu ActivationLogSigmoidKernel.cu ActivationMishKernel.cu
        ActivationSiluKernel.cu ActivationSoftplusKernel.cu ActivationSoftshrinkKernel.cu
        AdaptiveAveragePooling3d.cu AdaptiveMaxPooling3d.cu AveragePool3d.cu
        BinaryBitwiseOpsKernels.cu BinaryDivFloorKernel.cu BinaryDivTruncKernel.cu
        BinaryGeometricKernels.cu BinaryLogicalOpsKernels.cu BinaryMiscBackwardOpsKernels.cu
        BinaryRemainderKernel.cu BinaryShiftOpsKernels.cu Bucketization.cu Col2Im.cu
        CompareKernels.cu ConvolutionMM2d.cu CopysignKernel.cu CrossKernel.cu CumminmaxKernel.cu
        CumprodKernel.cu CumsumKernel.cu DepthwiseConv2d.cu DepthwiseConv3d.cu DilatedMaxPool3d.cu
        DistanceKernel.cu DistributionBernoulli.cu DistributionCauchyKernel.cu
        DistributionExponentialKernel.cu DistributionGeometricKernel.cu
        DistributionLogNormalKernel.cu DistributionNormal.cu DistributionRandomKernel.cu
        DistributionUniform.cu Dropout.cu Embedding.cu EmbeddingBackwardKernel.cu EmbeddingBag.cu
        Equal.cpp ForeachBinaryOpList.cu ForeachBinaryOpScalar.cu ForeachBinaryOpScalarList.cu
        ForeachPointwiseOp.cu ForeachReduceOp.cu ForeachTernaryOp.cu ForeachUnaryOp.cu
        FractionalMaxPool2d.cu FractionalMaxPool3d.cu FunctionOfAMatrixUtilsKernel.cu
        FusedAdamKernel.cu FusedAdamWKernel.cu FusedSgdKernel.cu GcdLcmKernel.cu GridSampler.cpp
        GridSampler.cu IGammaKernel.cu Im2Col.cu Lerp.cu LinearAlgebra.cu LogAddExpKernel.cu
        LogcumsumexpKernel.cu LossCTC.cu MaxMinElementwiseKernel.cu MaxUnpooling.cu
        MultiLabelMarginCriterion.cu MultiMarginLoss.cu NaiveConvolutionTranspose2d.cu
        NaiveConvolutionTranspose3d.cu NaiveDilatedConvolution.cu Normalization.cu PowKernel.cu
        RNN.cu RangeFactories.cu ReduceAMinMaxKernel.cu ReduceArgMaxKernel.cu ReduceArgMinKernel.cu
        ReduceLogicKernel.cu ReduceMaxValuesKernel.cu ReduceMinValuesKernel.cu ReduceNormKernel.cu
        ReflectionPad.cu RenormKernel.cu Repeat.cu ReplicationPadding.cu RreluWithNoise.cu
        ScanKernels.cpp StepKernel.cu SummaryOps.cu TensorTransformations.cu TriangularOps.cu
        UnaryComplexKernels.cu UnaryFractionKernels.cu UnaryGammaKernels.cu
        UnaryGeometricAcosKernel.cu UnaryGeometricAsinKernel.cu UnaryGeometricAsinhKernel.cu
        UnaryGeometricAtanKernel.cu UnaryGeometricAtanhKernel.cu UnaryGeometricCosKernel.cu
        UnaryGeometricCoshKernel.cu UnaryGeometricSinKernel.cu UnaryGeometricSinhKernel.cu
        UnaryGeometricTanKernel.cu UnaryGeometricTanhKernel.cu UnaryLogKernels.cu
        UnarySpecialOpsKernel.cu UnfoldBackwardKernel.cu UpSampleLinear1d.cu UpSampleNearest1d.cu
        UpSampleNearest3d.cu UpSampleTrilinear3d.cu WeightNorm.cu ZetaKernel.cu airy_ai.cu
        bessel_j0.cu bessel_j1.cu bessel_y0.cu bessel_y1.cu chebyshev_polynomial_t.cu
        chebyshev_polynomial_u.cu chebyshev_polynomial_v.cu chebyshev_polynomial_w.cu
        cuda/CUDAGeneratorImpl.cpp fused_adam_amsgrad_impl.cu fused_adam_impl.cu
        fused_adamw_amsgrad_impl.cu fused_adamw_impl.cu group_norm_kernel.cu hermite_polynomial_h.cu
        hermite_polynomial_he.cu laguerre_polynomial_l.cu layer_norm_kernel.cu
        legendre_polynomial_p.cu modified_bessel_i0.cu modified_bessel_i1.cu modified_bessel_k0.cu
        modified_bessel_k1.cu native/cudnn/LossCTC.cpp scaled_modified_bessel_k0.cu
        scaled_modified_bessel_k1.cu shifted_chebyshev_polynomial_t.cu
        shifted_chebyshev_polynomial_u.cu shifted_chebyshev_polynomial_v.cu
        shifted_chebyshev_polynomial_w.cu spherical_bessel_j0.cu
    """,
    core_dispatches={
        "BinaryMiscOpsKernels.cu": "mse",
        "IndexKernel.cu": "index_cuda",
        "Indexing.cu": "masked_fill",
        "Loss.cu": "nll_loss",
        "PointwiseOpsKernel.cu": "mse",
        "ReduceMomentKernel.cu": "mean",
        "ReduceSumProdKernel.cu": "sum",
        "ScatterGatherKernel.cu": "cuda_scatter_gather",
        "SoftMax.cu": "host_softmax",
        "TensorCompare.cu": "clamp_scalar",
        "TensorFactories.cu": "",
        "UnaryOpsKernel.cu": "bitwise_not rsqrt sqrt",
        "UnarySignKernels.cu": "neg",
        "UpSampleBilinear2d.cu": "upsample_bilinear2d",
    },
    not_core=r"(reduce_dispatch<(nansum|prod)_functor>|std_var_kernel_impl<at::\w+, float>)\(.*\)",
    patches=(
        # A kernel that is a plain pointer is boxed once for its signature, and not for itself.
        ("RegisterCUDA.cpp", r"TORCH_FN\(", "(&"),
        # With no complex dtype compiled, this dispatch has no case and only throws.
        ("Blas.cpp", r"return (AT_DISPATCH_COMPLEX_TYPES)", r"\1"),
        # As a macro, it would break the standard library's attribute of that name.
        ("IGammaKernel.cu", r"__noinline__ ", ""),
        # Upstream builds only the jiterator's side of these, and the other no longer compiles.
        (
            "UnarySpecialOpsKernel.cu",
            r"return (calc_i1e?)\(a\);",
            r"return \1<at::opmath_type<scalar_t>>(a);",
        ),
    ),
    jitted_operators="erfc exp2 prod sinc",
)

# The newest first.
RELEASES = (TORCH_2_6,)


def release_for(version: str) -> Release | None:
    """A patch release has the same files."""
    series = version.split(".")[:2]
    return next((each for each in RELEASES if each.version.split(".")[:2] == series), None)
