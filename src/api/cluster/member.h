#pragma once

#include "api/native/api.h"

namespace dsec {
class Quotas;
}

namespace dsec::cluster {
class PlacementBook;
}

namespace dsec::api {

// What a node serves to API servers, and to nobody else: the native routes, and those of
// cluster/protocol.h. The arguments must last until the event loops stop.
http::Handler member_handler(const Services& services, std::string node,
                             cluster::PlacementBook& book, Quotas& quotas);

}  // namespace dsec::api
