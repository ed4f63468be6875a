#include "api/native/visit.h"

#include "base/log_record.h"
#include "base/text.h"
#include "http/errors.h"

namespace dsec::api {
namespace {

std::vector<LogField> fields_of(const Visit& visit) {
  std::vector<LogField> fields = {{"route", std::string(visit.route)}};
  if (!visit.call) return fields;
  fields.push_back({"project", visit.call->caller.project});
  fields.push_back({"principal", visit.call->caller.principal});
  if (visit.route.contains("/sandboxes/{id}")) fields.push_back({"sandbox", visit.call->sandbox()});
  return fields;
}

}  // namespace

Task<> Visit::finish(const Services& services, http::Exchange& exchange, const Result<>& served) {
  if (!served) {
    // A probe's answer is no call that failed.
    if (services.traffic != nullptr && route != "GET /v1/ready")
      services.traffic->add_error(served.error());
    const std::vector<LogField> context = fields_of(*this);
    co_await reply_with_error(exchange, served.error(), context);
  }
  const double seconds = seconds_since(began);
  if (counts != nullptr) counts->add(exchange.status(), seconds);
  if (!is_logged(LogLevel::debug)) co_return;
  std::vector<LogField> fields = fields_of(*this);
  fields.push_back({"request_id", exchange.id()});
  fields.push_back({"status", concat(exchange.status()), /*is_number=*/true});
  fields.push_back({"seconds", std::to_string(seconds), /*is_number=*/true});
  if (!served) fields.push_back({"error", std::string(name_of(served.error().code))});
  log_record(LogLevel::debug, "request", fields);
}

}  // namespace dsec::api
