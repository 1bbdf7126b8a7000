#pragma once

#include "loader/workload.h"

namespace stoker {

// The layouts of a workload. Each of its parts states its least sizes, claims larger ones, and says
// what given sizes take.

Layout least_layout(const Workload& workload, const Geometry& geometry,
                    std::shared_ptr<const Capacities> capacities, bool pins_windows,
                    uint64_t memory);
/// What a default budget allows for at least: three batches, and images decoded at full speed.
Layout usual_layout(const Workload& workload, const Layout& least);
Layout grown_layout(const Workload& workload, const Layout& least, const Limits& limits);
/// One in which the rows of each of `ranks` stay between epochs, if the limits hold that. `usual`
/// is what `least` grows to otherwise.
std::optional<Layout> kept_layout(const Workload& workload, const Layout& least,
                                  const Layout& usual, const Limits& limits, uint32_t ranks);

/// Whether an `OffsetLength` can reach every byte of the layout's windows.
bool offsets_reach(const Workload& workload, const Layout& layout);
/// A sentence on what takes a least layout's memory: the host's, or else the GPU's. On the CPU the
/// two are one.
std::string describe_parts(const Workload& workload, const Layout& least, bool on_host);

}  // namespace stoker
