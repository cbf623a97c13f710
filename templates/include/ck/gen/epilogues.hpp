// The epilogues that ck-gen gives a derived instance where CK has none for its types.
#pragma once

#include "ck/tensor_operation/gpu/element/element_wise_operation.hpp"

namespace ck::gen {
namespace detail {

namespace of_ck = tensor_operation::element_wise;

// What the steps compute in, so that the result is rounded only once.
template <class Out, class Sum>
using Value = conditional_t<is_same_v<Out, int8_t> || is_same_v<Out, int32_t> || is_same_v<Out, double>, Sum, float>;

template <class Activation, class Out, class T>
__host__ __device__ void activate(Out& out, const T& value)
{
    T activated;
    Activation{}(activated, value);
    out = type_convert<Out>(activated);
}

template <class Activation>
struct Plain
{
    template <class Out, class Sum>
    __host__ __device__ void operator()(Out& out, const Sum& sum) const
    {
        activate<Activation>(out, type_convert<Value<Out, Sum>>(sum));
    }
};

template <class Activation>
struct Biased
{
    template <class Out, class Sum, class Bias>
    __host__ __device__ void operator()(Out& out, const Sum& sum, const Bias& bias) const
    {
        activate<Activation>(out, type_convert<Value<Out, Sum>>(sum) + type_convert<Value<Out, Sum>>(bias));
    }
};

// Scales the sum, and hands it to the next steps with the remaining D.
template <class Next>
struct Scaled
{
    template <class Out, class Sum, class OfColumn, class OfRow, class... Others>
    __host__ __device__ void
    operator()(Out& out, const Sum& sum, const OfColumn& of_column, const OfRow& of_row, const Others&... others) const
    {
        Next{}(out, type_convert<float>(sum) * type_convert<float>(of_column) * type_convert<float>(of_row), others...);
    }
};

} // namespace detail

// For a MoE kernel, which has used its D tensors by the time that it calls its epilogue.
struct Cast
{
    template <class Out, class Sum, class... Ds>
    __host__ __device__ void operator()(Out& out, const Sum& sum, const Ds&...) const
    {
        out = type_convert<Out>(sum);
    }
};

// As in CK, a name lists the steps in their order.
struct Relu : detail::Plain<detail::of_ck::Relu> {};
struct Gelu : detail::Plain<detail::of_ck::Gelu> {};
struct FastGelu : detail::Plain<detail::of_ck::FastGelu> {};
struct Silu : detail::Plain<detail::of_ck::Silu> {};

struct Add : detail::Biased<detail::of_ck::PassThrough> {};
struct AddRelu : detail::Biased<detail::of_ck::Relu> {};
struct AddGelu : detail::Biased<detail::of_ck::Gelu> {};
struct AddFastGelu : detail::Biased<detail::of_ck::FastGelu> {};
struct AddSilu : detail::Biased<detail::of_ck::Silu> {};

// From an f32 sum, CK's own writes a bf16 as if it were an integer.
struct Bilinear : detail::of_ck::Bilinear
{
    using detail::of_ck::Bilinear::Bilinear;

    template <class Out, class Sum, class Bias>
    __host__ __device__ void operator()(Out& out, const Sum& sum, const Bias& bias) const
    {
        out = type_convert<Out>(alpha_ * type_convert<float>(sum) + beta_ * type_convert<float>(bias));
    }
};

struct MultiplyMultiply : detail::Scaled<detail::Plain<detail::of_ck::PassThrough>> {};
struct MultiplyMultiplyRelu : detail::Scaled<Relu> {};
struct MultiplyMultiplyGelu : detail::Scaled<Gelu> {};
struct MultiplyMultiplyFastGelu : detail::Scaled<FastGelu> {};
struct MultiplyMultiplySilu : detail::Scaled<Silu> {};

struct MultiplyMultiplyAdd : detail::Scaled<Add> {};
struct MultiplyMultiplyAddRelu : detail::Scaled<AddRelu> {};
struct MultiplyMultiplyAddGelu : detail::Scaled<AddGelu> {};
struct MultiplyMultiplyAddFastGelu : detail::Scaled<AddFastGelu> {};
struct MultiplyMultiplyAddSilu : detail::Scaled<AddSilu> {};

} // namespace ck::gen
