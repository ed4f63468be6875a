#include "layers/registry/certificates.h"

#include <sys/mman.h>

#include <set>

#include "base/file.h"
#include "base/syscall.h"
#include "base/text.h"

namespace dsec::layers::registry {
namespace {

std::set<std::string> files_of(const std::vector<std::string>& roots, const std::string& host,
                               std::string_view suffix) {
  std::set<std::string> paths;
  if (host.starts_with('.')) return paths;
  for (const std::string& root : roots) {
    const std::string folder = concat(root, "/", host);
    const auto names = list_names(AT_FDCWD, folder);
    if (!names) continue;
    for (const std::string& name : *names) {
      if (name.ends_with(suffix)) paths.insert(concat(folder, "/", name));
    }
  }
  return paths;
}

Result<Fd> join_files(const std::set<std::string>& paths) {
  DSEC_ASSIGN(Fd joined, DSEC_SYS_FD("memfd_create", memfd_create("authorities", MFD_CLOEXEC)));
  for (const std::string& path : paths) {
    DSEC_ASSIGN(const std::string text, read_file(AT_FDCWD, path));
    DSEC_TRY(write_all(joined.get(), text + "\n"));
  }
  return joined;
}

}  // namespace

Result<Certificates> find_certificates(const std::vector<std::string>& roots,
                                       const std::string& authority, const std::string& registry) {
  Certificates found;
  std::set<std::string> authorities = files_of(roots, authority, ".crt");
  if (registry != authority) authorities.merge(files_of(roots, registry, ".crt"));
  if (authorities.size() == 1) found.authorities = *authorities.begin();
  if (authorities.size() > 1) {
    DSEC_ASSIGN(found.joined, join_files(authorities));
    found.authorities = path_of(found.joined.get());
  }
  if (const auto clients = files_of(roots, authority, ".cert"); !clients.empty()) {
    found.client = *clients.begin();
    found.client_key = found.client.substr(0, found.client.rfind('.')) + ".key";
  }
  return found;
}

}  // namespace dsec::layers::registry
