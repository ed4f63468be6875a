#pragma once

#include <stop_token>
#include <string>

#include "layers/gc/claims.h"
#include "layers/names/names.h"
#include "layers/store/layer_store.h"
#include "model/image.h"

namespace dsec::layers {

struct Collector {
  LayerStore* store = nullptr;
  Names* names = nullptr;
  Claims* claims = nullptr;
  std::string node;
  double settle_seconds = 0;
};

// Blocking. Any number of nodes may run it at once, and it may be killed at any point.
Result<GcReport> collect_garbage(const Collector& collector, const GcRequest& request,
                                 const std::stop_token& stop);

}  // namespace dsec::layers
