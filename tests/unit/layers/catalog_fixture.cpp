#include "layers/catalog_fixture.h"

#include <spawn.h>
#include <sys/wait.h>

#include <algorithm>
#include <filesystem>
#include <thread>

#include "base/file.h"
#include "base/random.h"
#include "base/text.h"
#include "base/units.h"

namespace dsec::layers {

int run_program(std::vector<std::string> arguments) {
  std::vector<char*> argv;
  argv.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);
  pid_t child = 0;
  int status = -1;
  if (posix_spawnp(&child, argv[0], nullptr, nullptr, argv.data(), environ) == 0) {
    waitpid(child, &status, 0);
  }
  return status;
}

std::string contents_of(const std::string& path) {
  const auto bytes = read_file(AT_FDCWD, path, GiB);
  return bytes ? *bytes : bytes.error().message;
}

bool eventually(const std::function<bool()>& holds) {
  for (const Deadline deadline = after_seconds(30); Clock::now() < deadline;) {
    if (holds()) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return false;
}

CatalogFixture::CatalogFixture() : dir_(testing::TempDir() + "dsec-layers-" + random_hex(12)) {
  std::filesystem::create_directory(dir_);
  start();
}

CatalogFixture::~CatalogFixture() {
  stop();
  std::filesystem::remove_all(dir_);
}

void CatalogFixture::start() {
  metadata_ = meta::open_sqlite(dir_ + "/meta.db").value();
  auto open_cache = [&] {
    // No test waits for this timeout, so one that does outlasts the program's own.
    return open_local_cache(
        {.dir = dir_ + "/cache", .store = options_.store, .store_timeout = 600});
  };
  catalog_ = Catalog::open(options_, *metadata_, open_cache).value();
}

void CatalogFixture::stop() {
  catalog_.reset();
  metadata_.reset();
}

std::string CatalogFixture::write(const std::string& name, std::string_view bytes) const {
  std::string path = concat(dir_, "/", name);
  EXPECT_TRUE(write_file(AT_FDCWD, path, bytes));
  return path;
}

std::string CatalogFixture::oci_image(const std::vector<std::string>& layers,
                                      std::string_view settings) {
  const std::string path = concat(dir_, "/oci-", random_hex(8));
  const OciLayout layout(path);
  layout.write_index({layout.add_image(layers, settings)});
  return "oci:" + path;
}

Result<ImageInfo> CatalogFixture::try_import(const std::string& source, const std::string& name) {
  progress_.clear();
  const ImportRequest request = {.source = source, .name = name};
  const Images::OnProgress note = [this](const ImportProgress& step) -> Task<> {
    progress_.push_back(step);
    co_return;
  };
  return block_on(catalog_->import(caller_, request, note));
}

ImageInfo CatalogFixture::import(const std::string& source, const std::string& name) {
  Result<ImageInfo> info = try_import(source, name);
  if (!info) throw std::runtime_error(info.error().message);
  return std::move(*info);
}

std::string CatalogFixture::refusal(const std::string& source) {
  const std::vector<std::string> before = paths_under("store/objects");
  const Result<ImageInfo> info = try_import(source, "refused");
  if (info) return "it was imported";
  EXPECT_EQ(info.error().cause, Cause::caller) << info.error().message;
  EXPECT_FALSE(pin("refused"));
  EXPECT_EQ(paths_under("store/objects"), before);
  // A new node writes its own record in the background.
  EXPECT_TRUE(eventually([&] { return paths_under("store/tmp").empty(); }));
  EXPECT_THAT(paths_under("cache"), testing::IsEmpty());
  return info.error().message;
}

Result<std::shared_ptr<const PinnedImage>> CatalogFixture::pin(const std::string& name) {
  return block_on(catalog_->pin(caller_, name, Role::base, never));
}

std::vector<std::string> CatalogFixture::paths_under(const std::string& folder) const {
  std::vector<std::string> paths;
  if (!std::filesystem::exists(dir_ + "/" + folder)) return paths;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(dir_ + "/" + folder)) {
    paths.push_back(entry.path());
  }
  std::ranges::sort(paths);
  return paths;
}

}  // namespace dsec::layers
