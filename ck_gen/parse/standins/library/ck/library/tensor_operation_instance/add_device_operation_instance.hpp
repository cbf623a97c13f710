// Lets a registration source name its kernels without completing their classes, which would take
// thirty times as long. Every source is read with this header first.
#pragma once

#include <memory>
#include <tuple>
#include <vector>

namespace ck::tensor_operation::device::instance {

#ifndef CK_GEN_REAL_TUPLES
// Inside this namespace, std::tuple holds nothing.
namespace std {
using namespace ::std;

template <class... Rows>
struct tuple
{
};

template <class... Tables>
struct joined;
template <class... Rows>
struct joined<tuple<Rows...>>
{
    using type = tuple<Rows...>;
};
template <class... First, class... Second, class... Rest>
struct joined<tuple<First...>, tuple<Second...>, Rest...>
    : joined<tuple<First..., Second...>, Rest...>
{
};
template <class... Tables>
typename joined<Tables...>::type tuple_cat(Tables...);

// A loop over the rows would complete them.
template <class Table>
inline constexpr size_t tuple_size_v = 0;
} // namespace std
#endif

// An object, since argument-dependent lookup for a function would complete every row.
inline constexpr struct
{
    template <class List, class Table>
    void operator()(List&, const Table&) const;
} add_device_operation_instances;

} // namespace ck::tensor_operation::device::instance
