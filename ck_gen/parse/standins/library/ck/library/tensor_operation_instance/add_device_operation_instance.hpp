// Lets a registration source name its kernels without completing their classes, which would take
// thirty times as long. Every source is read with this header first.
#pragma once

#include <memory>
#include <tuple>
#include <vector>

namespace ck::tensor_operation::device::instance {

// Inside this namespace, std::tuple holds nothing.
namespace std {
using namespace ::std;

template <class... Rows>
struct tuple
{
};

// A loop over the rows would complete them.
template <class Table>
inline constexpr size_t tuple_size_v = 0;
} // namespace std

// An object, since argument-dependent lookup for a function would complete every row.
inline constexpr struct
{
    template <class List, class... Rows>
    void operator()(List&, const std::tuple<Rows...>&) const;
} add_device_operation_instances;

} // namespace ck::tensor_operation::device::instance
