#pragma once

#include "guest/children.h"
#include "guest/defaults.h"
#include "guest/poller.h"
#include "guest/workload.h"

namespace dsec::guest {

// What every way of running something needs.
struct Context {
  Poller& poller;
  Workload& workload;
  Children& children;
  Defaults& defaults;
};

}  // namespace dsec::guest
