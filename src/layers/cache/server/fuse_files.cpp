#include "layers/cache/server/fuse_files.h"

#define FUSE_USE_VERSION 312
#include <fuse_lowlevel.h>
#include <sys/ioctl.h>

#include "base/descriptors.h"
#include "base/file.h"
#include "base/syscall.h"
#include "base/text.h"
#include "jail/mount.h"

namespace dsec::layers {
namespace {

constexpr double attribute_seconds = 1e9;

// Reads that wait for the store count against this, and must not hold up those that need not.
constexpr unsigned most_background_reads = 60'000;

// A read of a cached chunk keeps its thread while it waits for the disk.
constexpr unsigned most_threads = 256;
// Each keeps a buffer and pipes.
constexpr unsigned most_idle_threads = 32;

Result<Fd> open_fuse_device() {
  // This loads the module, which makes the device.
  DSEC_TRY(DSEC_SYS_FD("find fuse", fsopen("fuse", FSOPEN_CLOEXEC)));
  return open_at(AT_FDCWD, "/dev/fuse", O_RDWR);
}

uint64_t inode_of(const PartialCopy& layer) { return FUSE_ROOT_ID + layer.serial(); }

struct stat status_of(const PartialCopy& layer) {
  struct stat status{};
  status.st_ino = inode_of(layer);
  status.st_mode = S_IFREG | 0400;
  status.st_nlink = 1;
  status.st_size = layer.blob().size;
  return status;
}

// Passes pages on with one copy and not two. Given the file itself, libfuse would answer short when
// the disk fails, and EROFS fills that with zeros. So nothing is sent until all is in a pipe.
bool reply_by_splice(fuse_req_t request, int file, off_t offset, size_t size) {
  thread_local std::pair<Fd, Fd> idle_pipe;
  std::pair<Fd, Fd> pipe = std::move(idle_pipe);
  if (!pipe.first.is_open()) {
    auto made = make_pipe(O_NONBLOCK);
    if (!made || fcntl(made->first.get(), F_SETPIPE_SZ, MiB) < 0) return false;
    pipe = std::move(*made);
  }
  for (size_t left = size; left > 0;) {
    const ssize_t moved = splice(file, &offset, pipe.second.get(), nullptr, left, 0);
    if (moved <= 0) return false;
    left -= moved;
  }
  fuse_bufvec source = {.count = 1};
  source.buf[0] = {.size = size,
                   .flags = static_cast<fuse_buf_flags>(FUSE_BUF_IS_FD | FUSE_BUF_FD_RETRY),
                   .fd = pipe.first.get()};
  fuse_reply_data(request, &source, {});
  // A failure may have left bytes in it.
  if (int unread = 0; ioctl(pipe.first.get(), FIONREAD, &unread) == 0 && unread == 0)
    idle_pipe = std::move(pipe);
  return true;
}

}  // namespace

struct FuseFiles::Operations {
  static FuseFiles& files(fuse_req_t request) {
    return *static_cast<FuseFiles*>(fuse_req_userdata(request));
  }

  // Answers the request if there is none.
  static Fetcher::Layer find(fuse_req_t request, fuse_ino_t inode) {
    FuseFiles& self = files(request);
    const std::lock_guard lock(self.mutex_);
    const auto found = self.layers_.find(inode);
    Fetcher::Layer layer = found == self.layers_.end() ? nullptr : found->second.lock();
    if (!layer) fuse_reply_err(request, ENOENT);
    return layer;
  }

  static void init(void* /*files*/, fuse_conn_info* connection) {
    connection->max_background = connection->congestion_threshold = most_background_reads;
    connection->want |= connection->capable & FUSE_CAP_SPLICE_WRITE;
  }

  static void lookup(fuse_req_t request, fuse_ino_t /*parent*/, const char* name) {
    FuseFiles& self = files(request);
    std::unique_lock lock(self.mutex_);
    const auto named = self.inodes_.find(std::string_view(name));
    const fuse_ino_t inode = named == self.inodes_.end() ? 0 : named->second;
    lock.unlock();
    if (const Fetcher::Layer layer = find(request, inode)) {
      const fuse_entry_param entry = {
          .ino = inode, .attr = status_of(*layer), .attr_timeout = attribute_seconds};
      fuse_reply_entry(request, &entry);
    }
  }

  static void getattr(fuse_req_t request, fuse_ino_t inode, fuse_file_info* /*file*/) {
    struct stat status{};
    if (inode == FUSE_ROOT_ID) {
      status.st_ino = inode;
      status.st_mode = S_IFDIR | 0500;
      status.st_nlink = 2;
    } else if (const Fetcher::Layer layer = find(request, inode)) {
      status = status_of(*layer);
    } else {
      return;
    }
    fuse_reply_attr(request, &status, attribute_seconds);
  }

  static void open(fuse_req_t request, fuse_ino_t inode, fuse_file_info* file) {
    const Fetcher::Layer layer = find(request, inode);
    if (!layer) return;
    FuseFiles& self = files(request);
    const Result<size_t> number = self.log_.mount_opened(layer->digest());
    if (!number) {
      fuse_reply_err(request, number.error().system_errno);
      return;
    }
    std::unique_lock lock(self.mutex_);
    self.handles_[*number] = {
        std::make_shared<LazyData>(layer, self.fetcher_, self.profiles_, self.inventory_)};
    lock.unlock();
    file->fh = *number;
    file->direct_io = 1;  // EROFS caches the pages
    if (fuse_reply_open(request, file) != 0) close_handle(self, *number);
  }

  static void read(fuse_req_t request, fuse_ino_t /*inode*/, size_t size, off_t offset,
                   fuse_file_info* file) {
    FuseFiles& self = files(request);
    std::unique_lock lock(self.mutex_);
    const std::shared_ptr<LazyData> data = self.handles_.at(file->fh).data;
    lock.unlock();
    const auto from_file = [&](int cached, size_t count) {
      return reply_by_splice(request, cached, offset, count);
    };
    data->read(offset, size, from_file, [request](std::optional<std::string_view> bytes) {
      if (bytes) {
        fuse_reply_buf(request, bytes->data(), bytes->size());
      } else {
        fuse_reply_err(request, EIO);
      }
    });
  }

  static void release(fuse_req_t request, fuse_ino_t /*inode*/, fuse_file_info* file) {
    close_handle(files(request), file->fh);
    fuse_reply_err(request, 0);
  }

  static void close_handle(FuseFiles& self, uint64_t number) {
    std::unique_lock lock(self.mutex_);
    const auto closed = self.handles_.extract(number);
    self.log_.mount_closed(number);
    lock.unlock();
  }
};

Result<> FuseFiles::probe() {
  DSEC_TRY(open_fuse_device());
  return {};
}

Result<> FuseFiles::mount() {
  DSEC_ASSIGN(Fd device, open_fuse_device());
  const std::vector<std::string> options = {concat("fd=", device.get()),
                                            "rootmode=40000",
                                            "user_id=0",
                                            "group_id=0",
                                            "allow_other",
                                            "source=dsec-layers",
                                            "ro"};
  DSEC_ASSIGN(root_, jail::mount_detached("fuse", options, MOUNT_ATTR_RDONLY | MOUNT_ATTR_NODEV));
  const fuse_lowlevel_ops operations = {.init = Operations::init,
                                        .lookup = Operations::lookup,
                                        .getattr = Operations::getattr,
                                        .open = Operations::open,
                                        .read = Operations::read,
                                        .release = Operations::release};
  std::string program = "dsec-layers";
  std::array<char*, 2> words = {program.data(), nullptr};
  fuse_args arguments = FUSE_ARGS_INIT(1, words.data());
  session_ = fuse_session_new(&arguments, &operations, sizeof operations, this);
  fuse_opt_free_args(&arguments);
  // With such a path libfuse mounts nothing, and takes the descriptor.
  const std::string path = concat("/dev/fd/", device.get());
  if (session_ == nullptr || fuse_session_mount(session_, path.c_str()) != 0) {
    return platform_fault("libfuse cannot start a session");
  }
  device.release();
  return {};
}

void FuseFiles::run() {
  const std::unique_ptr<fuse_loop_config, void (*)(fuse_loop_config*)> config(
      fuse_loop_cfg_create(), fuse_loop_cfg_destroy);
  if (!config) throw std::bad_alloc();
  fuse_loop_cfg_set_max_threads(config.get(), most_threads);
  fuse_loop_cfg_set_idle_threads(config.get(), most_idle_threads);
  fuse_session_loop_mt(session_, config.get());
}

void FuseFiles::offer(const Fetcher::Layer& layer) {
  const std::lock_guard lock(mutex_);
  inodes_[layer->folder().name()] = inode_of(*layer);
  layers_[inode_of(*layer)] = layer;
}

bool FuseFiles::is_open(const PartialCopy& layer) {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(
      handles_, [&](const auto& open) { return &open.second.data->layer() == &layer; });
}

bool FuseFiles::is_idle() {
  const std::lock_guard lock(mutex_);
  return handles_.empty();
}

void FuseFiles::watch() {
  const std::lock_guard lock(mutex_);
  std::erase_if(layers_, [](const auto& entry) { return entry.second.expired(); });
  std::erase_if(inodes_, [&](const auto& entry) { return !layers_.contains(entry.second); });
}

void FuseFiles::note_sealed_copies() {
  const std::lock_guard lock(mutex_);
  for (auto& [number, handle] : handles_) {
    const double sealed_at = handle.data->layer().sealed_at();
    if (sealed_at == 0 || std::exchange(handle.is_superseded, true)) continue;
    log_.mount_superseded(number, sealed_at);
  }
}

}  // namespace dsec::layers
