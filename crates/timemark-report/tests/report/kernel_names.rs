//! Short names of kernels, in the forms that real libraries give them.

use std::collections::HashSet;

use crate::{profile, row};

fn short_names(full: &[&str]) -> Vec<String> {
    let kernels = Vec::from_iter(full.iter().copied().zip((1..=full.len() as u64).rev()));
    let region = profile(row("region", 1000, &kernels)).regions().remove(0);
    Vec::from_iter(region.kernels().iter().map(|kernel| kernel.short_name()))
}

#[track_caller]
fn assert_each(cases: &[(&str, &str)]) {
    let found = Vec::from_iter(cases.iter().flat_map(|(full, _)| short_names(&[full])));
    assert_eq!(found, Vec::from_iter(cases.iter().map(|case| case.1)));
}

#[test]
fn a_programs_own_kernels_keep_their_names() {
    assert_each(&[
        ("cast_bf16_f32", "cast_bf16_f32"),
        ("memcpy (host to device)", "memcpy (host to device)"),
        ("saxpy(int, float, float const*)", "saxpy"),
        (
            "void md::(anonymous namespace)::pair<3, float>(md::Atoms)",
            "pair<3, float>",
        ),
        (
            "void md::reduce_kernel<float>(float*)",
            "reduce_kernel<float>",
        ),
        ("", ""),
    ]);
}

#[test]
fn pytorchs_kernels_are_named_by_their_operation() {
    assert_each(&[
        (
            "void at::native::vectorized_elementwise_kernel<8, at::native::CUDAFunctor_add<c10::BFloat16>, std::array<char*, 3ul> >(int)",
            "elementwise<add>",
        ),
        (
            "void at::native::elementwise_kernel<128, 4, at::native::gpu_kernel_impl_nocast<at::native::BinaryFunctor<c10::BFloat16, c10::BFloat16, c10::BFloat16, at::native::binary_internal::MulFunctor<float> > >(at::TensorIteratorBase&)::{lambda(int)#1}>(int)",
            "elementwise<Mul>",
        ),
        (
            "void at::native::unrolled_elementwise_kernel<at::native::direct_copy_kernel_cuda(at::TensorIteratorBase&)::{lambda()#3}::operator()() const::{lambda(float)#1}, std::array<char*, 2ul>, 4>(int)",
            "elementwise<direct_copy>",
        ),
        (
            "void at::native::vectorized_elementwise_kernel<4, at::native::(anonymous namespace)::pow_tensor_scalar_kernel_impl<float, float>(at::TensorIteratorBase&, float)::{lambda(float)#1}, std::array<char*, 2ul> >(int)",
            "elementwise<pow_tensor_scalar>",
        ),
        (
            "void at::native::reduce_kernel<512, 1, at::native::ReduceOp<float, at::native::MeanOps<float> > >(int)",
            "reduce<Mean>",
        ),
        (
            "void at::native::reduce_kernel<128, 4, at::native::ReduceOp<float, at::native::func_wrapper_t<float, at::native::sum_functor<float, float, float>::operator()(at::TensorIterator&)::{lambda(float, float)#1}>, unsigned int, float, 4> >(int)",
            "reduce<sum>",
        ),
        (
            "void at::native::(anonymous namespace)::multi_tensor_apply_kernel<at::native::(anonymous namespace)::TensorListMetadata<2>, at::native::(anonymous namespace)::BinaryOpListAlphaFunctor<float, 2, 2, 0>, std::plus<float>, float>(float)",
            "multi_tensor<plus>",
        ),
        (
            "triton_per_fused__to_copy_add_clamp_min_constant_pad_nd_convolution_div_mul_silu_5",
            "triton_per_to_copy_add_clamp_...n_div_mul_silu_5",
        ),
    ]);
}

#[test]
fn a_matrix_product_keeps_its_types_layout_and_tile() {
    assert_each(&[
        (
            "nvjet_tst_192x192_64x3_2x1_v_bz_coopB_NNN",
            "nvjet_tst_192x192_64x3_2x1_v_bz_coopB_NNN",
        ),
        (
            "sm90_xmma_gemm_bf16bf16_bf16f32_f32_tn_n_tilesize128x128x64_warpgroupsize1x1x1_execute_segment_k_off_kernel__5x_cublas",
            "gemm_bf16bf16_bf16f32_f32_tn_n_128x128x64",
        ),
        (
            "void cutlass::Kernel2<cutlass_80_tensorop_s1688gemm_128x64_16x6_tn_align4>(cutlass_80_tensorop_s1688gemm_128x64_16x6_tn_align4::Params)",
            "cutlass_s1688gemm_128x64_16x6_tn",
        ),
        (
            "std::enable_if<!(false), void>::type internal::gemvx::kernel<int, int, __nv_bfloat16, __nv_bfloat16, float, false, true>(int)",
            "gemvx",
        ),
    ]);
}

#[test]
fn kokkos_and_thrust_are_named_by_the_programs_functor() {
    assert_each(&[
        (
            "void Kokkos::Impl::cuda_parallel_launch_local_memory<Kokkos::Impl::ParallelFor<sea::Solver::fluxes(int, bool)::{lambda(int)#2}, Kokkos::RangePolicy<Kokkos::Cuda>, Kokkos::Cuda> >(int)",
            "kokkos<fluxes>",
        ),
        (
            "void Kokkos::Impl::cuda_parallel_launch_constant_memory<Kokkos::Impl::ParallelReduce<Kokkos::Impl::CombinedFunctorReducer<Energy<double>, void>, Kokkos::RangePolicy<>, Kokkos::Cuda> >()",
            "kokkos<Energy>",
        ),
        (
            "void thrust::cuda_cub::core::_kernel_agent<thrust::cuda_cub::__parallel_for::ParallelForAgent<thrust::cuda_cub::__transform::unary_transform_f<thrust::detail::normal_iterator<thrust::device_ptr<double> >, int*, thrust::cuda_cub::__transform::no_stencil_tag, saxpy_functor>, long> >(long)",
            "thrust<saxpy>",
        ),
        (
            "void cub::CUB_200700_900_NS::detail::for_each::static_kernel<cub::detail::for_each::policy_hub_t::policy_500_t, long, thrust::cuda_cub::__uninitialized_fill::functor<thrust::device_ptr<int>, int> >(long)",
            "for_each<uninitialized_fill>",
        ),
    ]);
}

#[test]
fn neighbours_say_how_they_differ() {
    let add = |of| {
        format!("void at::native::elementwise_kernel<4, at::native::CUDAFunctor_add<{of}> >(int)")
    };
    assert_eq!(
        short_names(&[&add("float"), &add("c10::BFloat16")]),
        ["elementwise<add> [float]", "elementwise<add> [BFloat16]"]
    );
    let lambda = |nth| {
        format!(
            "void Kokkos::Impl::cuda_parallel_launch_local_memory<main::{{lambda(int)#{nth}}}>()"
        )
    };
    assert_eq!(
        short_names(&[&lambda(1), &lambda(2)]),
        ["kokkos<main> [#1]", "kokkos<main> [#2]"]
    );
    assert_eq!(short_names(&["a::f(int)", "b::f(int)"]), ["f [a]", "f [b]"]);
    assert_eq!(short_names(&["f(int*)", "f(int&)"]), ["f #2", "f #1"]);
}

#[test]
fn any_text_gives_short_names_that_differ() {
    let parts = [
        "<",
        ">",
        "(",
        ")",
        "{",
        "}",
        "::",
        " ",
        "_",
        "é",
        "kernel",
        "cutlass",
        "Functor",
        "7",
        "__",
        "elementwise_kernel",
        "a_rather_long_word_of_a_name",
    ];
    for seed in 0..300 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut text =
            || String::from_iter((0..rng.usize(..14)).map(|_| parts[rng.usize(..parts.len())]));
        let full = HashSet::<String>::from_iter((0..20).map(|_| text()));
        let short = short_names(&Vec::from_iter(full.iter().map(String::as_str)));
        assert!(
            short.iter().all(|name| name.chars().count() < 140),
            "{short:?}"
        );
        assert_eq!(
            HashSet::<_>::from_iter(&short).len(),
            full.len(),
            "{short:?}"
        );
    }
}
