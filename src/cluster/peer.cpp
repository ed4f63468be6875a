#include "cluster/peer.h"

#include "base/text.h"
#include "cluster/protocol.h"
#include "http/errors.h"
#include "http/exchange.h"

namespace dsec::cluster {
namespace {

constexpr size_t most_reply_bytes = 1 * GiB;

}  // namespace

Question node_question(std::string_view name, std::string_view authorization, std::string_view body,
                       std::string_view request_id) {
  return {"POST", concat(node_root, name), authorization, body, request_id};
}

Peer::Peer(std::string id, const NodeRecord& record, http::Address address,
           std::shared_ptr<const http::Tls> tls, const Replica& replica)
    : id_(std::move(id)),
      title_(concat("the node ", id_, " (", quote(record.name), ")")),
      is_burst_(record.burst),
      replica_(replica),
      pool_(address, tls, node_certificate_name),
      probe_pool_(std::move(address), std::move(tls), node_certificate_name) {}

void Peer::set_cut_off(bool is_cut_off) {
  is_cut_off_ = is_cut_off;
  if (!is_cut_off) return;
  pool_.sever();
  probe_pool_.sever();
}

Task<Result<http::ClientPool::Call>> Peer::open(http::Request request, bool is_probe) {
  if (is_cut_off_ && !is_probe)
    co_return http::outage(title_ + " does not answer", /*was_sent=*/false);
  // First, so that no client's header of that name counts.
  request.headers.insert(request.headers.begin(), {std::string(pass_header), replica_.pass()});
  http::ClientPool& pool = is_probe ? probe_pool_ : pool_;
  Result<http::ClientPool::Call> call = co_await pool.open(std::move(request));
  if (call) co_return call;
  co_return http::outage(concat("cannot reach ", title_, ": ", call.error().message),
                         /*was_sent=*/false);
}

Failure Peer::lost(const Error& error) const {
  return http::outage(concat("lost the connection to ", title_, ": ", error.message),
                      /*was_sent=*/true);
}

Task<Result<std::string>> Peer::ask(const Question& question, bool is_probe) {
  http::Request request = {
      question.method, question.target, {{"Authorization", std::string(question.authorization)}}};
  if (!question.request_id.empty())
    request.headers.push_back(
        {std::string(http::request_id_header), std::string(question.request_id)});
  DSEC_CO_ASSIGN(const auto call, co_await open(std::move(request), is_probe));
  Result<http::Response> head = co_await call->send(question.body);
  if (!head) co_return lost(head.error());
  Result<std::string> body = co_await call->read_body(most_reply_bytes);
  if (!body) co_return lost(body.error());
  if (head->status / 100 == 2) co_return body;
  head->body = std::move(*body);
  Failure refusal = http::failure_from(*head);
  // Its answer while it is cut off from etcd.
  if (head->status == 502)
    co_return http::outage(std::move(refusal.error().message), /*was_sent=*/false);
  co_return refusal;
}

}  // namespace dsec::cluster
