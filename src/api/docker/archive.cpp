#include <sys/stat.h>

#include <filesystem>

#include "api/docker/container.h"
#include "api/docker/routes.h"
#include "api/docker/tar_blocks.h"
#include "api/doors/gunzip.h"
#include "base/text.h"
#include "json/base64.h"
#include "service/prefixed_source.h"

namespace dsec::api::docker {
namespace {

constexpr std::string_view gzip_start = "\x1f\x8b";

// From the root, whatever the working directory.
Result<std::string> path_in(const Call& call) {
  const std::string path = call.text("path");
  if (path.empty()) return invalid_request("bad parameter: path cannot be empty");
  return path.starts_with('/') ? path : "/" + path;
}

// "." for a path that stands for a directory's contents.
std::string name_in_tar(std::string_view path) {
  path = path.substr(0, path.find_last_not_of('/') + 1);
  const std::string_view name = path.substr(path.rfind('/') + 1);
  return std::string(name.empty() || name == ".." ? "." : name);
}

// As Go's FileMode has it.
uint32_t go_mode_of(const FileInfo& file) {
  auto bit = [](bool is_set, int place) { return is_set ? uint32_t{1} << place : 0; };
  return static_cast<uint32_t>(file.mode & 0777) | bit(file.kind == FileKind::directory, 31) |
         bit(file.kind == FileKind::symlink, 27) | bit((file.mode & S_ISUID) != 0, 23) |
         bit((file.mode & S_ISGID) != 0, 22) | bit((file.mode & S_ISVTX) != 0, 20) |
         bit(file.kind == FileKind::other, 19);
}

http::Response head_for(const std::string& path, const FileInfo& file) {
  std::string target;
  if (file.kind == FileKind::symlink)
    target = (std::filesystem::path(path).parent_path() / file.link_target.data).lexically_normal();
  const Object status = {{"name", name_in_tar(path)},
                         {"size", file.size},
                         {"mode", go_mode_of(file)},
                         {"mtime", time_text(std::max(file.modified_at, 0.0))},
                         {"linkTarget", target}};
  return {.headers = {{"Content-Type", "application/x-tar"},
                      {"X-Docker-Container-Path-Stat", json::to_base64(text_of(status))}}};
}

Task<Result<FileInfo>> stat_in(Call& call, const Container& container, const std::string& path) {
  const FileRequest request = {.path = path};
  Result<FileInfo> file = co_await call.sandboxes().stat(by_token, container.info.id, request);
  if (file || file.error().code != ErrorCode::not_found) co_return file;
  co_return not_found(
      concat("Could not find the file ", call.text("path"), " in container ", call.subject()));
}

Task<Result<>> send_tree(Call& call, const Container& container, const std::string& path) {
  DSEC_CO_ASSIGN(const FileInfo file, co_await stat_in(call, container, path));
  const http::Response head = head_for(path, file);
  if (call.exchange().request().method == "HEAD") {
    co_await call.exchange().reply(head);
    co_return Result<>();
  }
  const FileRequest request = {.path = path, .destination = name_in_tar(path)};
  DSEC_CO_ASSIGN(const auto tar,
                 co_await call.sandboxes().download(by_token, container.info.id, request));
  call.exchange().begin_reply(head);
  co_return co_await call.exchange().finish_reply_with(*tar);
}

Task<Result<>> get_archive(Call& call) {
  DSEC_CO_ASSIGN(const Container container, co_await find_container(call, call.subject()));
  DSEC_CO_ASSIGN(const std::string path, path_in(call));
  co_return co_await send_tree(call, container, path);
}

Task<Result<>> export_container(Call& call) {
  DSEC_CO_ASSIGN(const Container container, co_await find_container(call, call.subject()));
  const std::string root = "/";
  co_return co_await send_tree(call, container, root);
}

Task<Result<std::string>> read_start(ByteSource& source, size_t size) {
  std::string start(size, '\0');
  size_t filled = 0;
  for (size_t count = 1; count > 0 && filled < size; filled += count) {
    DSEC_CO_ASSIGN(count, co_await source.read(std::span(start).subspan(filled)));
  }
  start.resize(filled);
  co_return start;
}

Task<Result<>> put_archive(Call& call) {
  DSEC_CO_ASSIGN(const Container container, co_await find_container(call, call.subject()));
  DSEC_CO_ASSIGN(const std::string path, path_in(call));
  DSEC_CO_ASSIGN(const FileInfo target, co_await stat_in(call, container, path));
  if (target.kind != FileKind::directory && target.kind != FileKind::symlink)
    co_return invalid_request("extraction point is not a directory");

  DSEC_CO_ASSIGN(const std::string start, co_await read_start(call.exchange(), gzip_start.size()));
  PrefixedSource body(start, call.exchange());
  const std::unique_ptr<ByteSource> unpacked = start == gzip_start ? gunzip(body) : nullptr;
  // With this header the guest keeps the entries' owners. Without, they are the container's user's.
  PrefixedSource tar(
      call.flag("copyUIDGID") ? "" : small_tar_entry("pax_global_header", "16 DSEC.exact=1\n", 'g'),
      unpacked ? *unpacked : body);
  const FileRequest request = {.path = path};
  DSEC_CO_TRY(co_await call.sandboxes().upload(by_token, container.info.id, request, tar));
  co_return co_await call.reply_status(200);
}

}  // namespace

std::vector<Route> archive_routes() {
  return {
      {"HEAD", "/containers/*/archive", get_archive},
      {"GET", "/containers/*/archive", get_archive},
      {"PUT", "/containers/*/archive", put_archive},
      {"GET", "/containers/*/export", export_container},
  };
}

}  // namespace dsec::api::docker
