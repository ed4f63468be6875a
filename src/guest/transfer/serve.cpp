#include "guest/transfer/serve.h"

#include "guest/transfer/download.h"
#include "guest/transfer/entries.h"
#include "guest/transfer/upload.h"
#include "guest/transfer/write_file.h"

namespace dsec::guest {
namespace {

using wire::FrameType;

template <class T>
Result<> reply(wire::BlockingLink& link, Result<T> result) {
  if (!result) return Failure(std::move(result.error()));
  if constexpr (std::is_void_v<T>) {
    return link.send(FrameType::ok);
  } else {
    return link.send(FrameType::ok, wire::encode(*result));
  }
}

Result<> answer(wire::BlockingLink& link, FrameType type, const FileRequest& request, Owner owner) {
  DataReceiver input(link);
  DataSender output(link);
  switch (type) {
    case FrameType::stat:
      return reply(link, stat_entry(request));
    case FrameType::list_dir:
      return reply(link, list_entries(request));
    case FrameType::move:
      return reply(link, move_entry(request));
    case FrameType::remove:
      return reply(link, remove_entry(request));
    case FrameType::read_file:
      return send_file(output, request.path);
    case FrameType::write_file:
      return reply(link, receive_file(input, request, owner));
    case FrameType::download:
      return send_tar(output, request);
    case FrameType::upload:
      return reply(link, receive_tar(input, request.path, owner));
    default:
      return platform_fault("not a file call");
  }
}

}  // namespace

void serve_file_call(wire::BlockingLink& link, FrameType type, const FileRequest& request,
                     Owner owner) {
  const Result<> answered = answer(link, type, request, owner);
  if (!answered) best_effort(link.send(FrameType::error, wire::encode(answered.error())));
}

}  // namespace dsec::guest
