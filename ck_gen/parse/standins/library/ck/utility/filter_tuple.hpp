// CK's build splits a table over shards. Together they register all of it.
#pragma once

namespace ck::util {
template <class Table, auto Shards, auto Shard>
using filter_tuple_by_modulo_t = Table;
}
