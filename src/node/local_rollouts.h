#pragma once

#include "node/jobs/leases.h"
#include "node/jobs/workers.h"
#include "service/rollouts.h"

namespace dsec::node {

std::unique_ptr<Rollouts> local_rollouts(Lifecycle& lifecycle, Trajectories& trajectories,
                                         Leases& leases, Workers& workers);

}  // namespace dsec::node
