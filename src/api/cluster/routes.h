#pragma once

#include "api/native/routes.h"

// How an API server answers the native routes, once the caller is known to have the right to them.
namespace dsec::api {

Route::Serve cluster_handler_of(const Route& route);

Task<Result<>> tunnel_to_node_of(cluster::Front& front, const std::string& sandbox,
                                 http::Exchange& exchange);

// To the least busy node, for an FnCall that needs no GPU. It goes to `target` there.
Task<Result<>> pass_call_on(Call& call, std::string target);

}  // namespace dsec::api
