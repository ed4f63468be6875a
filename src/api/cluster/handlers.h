#pragma once

#include "api/cluster/routes.h"
#include "cluster/front.h"

namespace dsec::api {

struct ClusterRoute {
  std::string_view method;
  std::string_view path;
  Route::Serve serve;
};

// Those that need more than to be passed on.
std::vector<ClusterRoute> cluster_sandbox_routes();
std::vector<ClusterRoute> cluster_job_routes();
std::vector<ClusterRoute> cluster_fncall_routes();
std::vector<ClusterRoute> cluster_image_routes();
std::vector<ClusterRoute> cluster_admin_routes();
std::vector<ClusterRoute> cluster_monitoring_routes();

Task<Result<>> pass_to_node_of_sandbox(Call& call);
Task<Result<>> pass_to_steward(Call& call);
// With no body, and answers 204 if each node does.
Task<Result<>> pass_to_every_node(Call& call);

Result<cluster::PeerPtr> node_of_sandbox(cluster::Front& front, const std::string& sandbox);

cluster::Origin origin_of(const Call& call);
// The client's request, without its body.
cluster::Question question_of(const Call& call);

}  // namespace dsec::api
