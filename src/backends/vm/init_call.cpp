#include "backends/vm/init_call.h"

#include "backends/vm/patient_read.h"
#include "base/random.h"

namespace dsec::backends {
namespace {

constexpr size_t longest_complaint = 8 * KiB;

}  // namespace

Failure nonsense_from_machine(std::string_view what) {
  return caused_by(Cause::sandbox, platform_fault(concat("the machine sent ", what)));
}

Result<> InitCall::send(wire::FrameType type, std::string_view payload) {
  return write_patiently(socket_, concat(framer_.header_for(type, payload.size()), payload),
                         may_wait_);
}

Result<> InitCall::wake(const std::function<Result<>()>& meanwhile) {
  const Result<std::string> ready = ask(wire::FrameType::wake);
  DSEC_TRY(meanwhile());
  const Result<std::string> woken =
      ask(wire::FrameType::data, wire::encode(wire::Wake{unix_seconds(), random_hex(64)}));
  DSEC_TRY(ready);
  DSEC_TRY(woken);
  return {};
}

Result<std::string> InitCall::read_exactly(size_t size) {
  std::string bytes;
  while (bytes.size() < size) {
    const Result<> read = read_patiently(socket_, size - bytes.size(), bytes, may_wait_);
    if (!read) return Failure(read.error());
  }
  return bytes;
}

Result<wire::Frame> InitCall::receive() {
  DSEC_ASSIGN(const std::string bytes, read_exactly(wire::header_size));
  const Result<wire::FrameHeader> header = framer_.accept_header(bytes);
  if (!header || header->length > wire::max_data_payload)
    return nonsense_from_machine("a bad frame");
  DSEC_ASSIGN(std::string payload, read_exactly(header->length));
  if (header->type != wire::FrameType::error) return wire::Frame{header->type, std::move(payload)};

  const Result<Error> error = wire::decode<Error>(payload);
  if (!error || payload.size() > longest_complaint) return nonsense_from_machine("a bad error");
  const bool is_refusal = error->code == ErrorCode::invalid_request;
  return caused_by(Cause::sandbox, (is_refusal ? invalid_request : platform_fault)(error->message));
}

Result<std::string> InitCall::ask(wire::FrameType type, std::string_view payload) {
  DSEC_TRY(send(type, payload));
  DSEC_ASSIGN(wire::Frame reply, receive());
  if (reply.type != wire::FrameType::ok) return nonsense_from_machine("an unexpected frame");
  return std::move(reply.payload);
}

}  // namespace dsec::backends
