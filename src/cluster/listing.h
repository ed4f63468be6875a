#pragma once

#include "cluster/key_record.h"
#include "http/target.h"

namespace dsec::cluster {

// `target` is the client's. A page goes through the nodes in the order of their ids, and through
// each one's sandboxes in the order of theirs, so it asks few nodes for more than it gives.
Task<Result<SandboxPage>> list_sandboxes(Fleet& fleet, const Origin& origin, http::Target target,
                                         const SandboxFilter& filter, WorkerPool& parsers);

// Nothing if it is no sandbox's id.
std::optional<std::string> node_of(std::string_view sandbox);

}  // namespace dsec::cluster
