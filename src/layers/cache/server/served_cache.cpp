#include "base/log.h"
#include "layers/cache/folder.h"
#include "layers/cache/server/served_hold.h"
#include "layers/cache/threads.h"

namespace dsec::layers {
namespace {

using protocol::Verb;

constexpr double watch_seconds = 0.1;
constexpr double restart_pause_seconds = 1;

class Client final : public ServedCache {
 public:
  Client(std::string dir, std::shared_ptr<Supervisor> supervisor)
      : dir_(std::move(dir)), supervisor_(std::move(supervisor)) {}

  Result<std::vector<LocalCopy>> hold(const std::string& image, std::span<const std::string> layers,
                                      Deadline deadline) override {
    const auto held = std::make_shared<ServedHold>(supervisor_, tickets_, image, layers);
    DSEC_TRY(held->load(deadline));
    return held->copies();
  }

  std::vector<LocalCopy> hold_again(std::span<const std::string> layers) override {
    const auto held = std::make_shared<ServedHold>(supervisor_, tickets_, "", layers);
    tickets_->tell_all();
    return held->copies();
  }

  void finish_adoption() override {
    tickets_->finish_adoption();
    send_news();
  }

  Result<CacheUse> use() override {
    DSEC_ASSIGN(const protocol::Reply reply, supervisor_->call_once({.verb = Verb::change}));
    return reply.use;
  }

  Result<std::unique_ptr<Draft>> draft() override {
    return FolderDraft::make(dir_, FolderDraft::Owner::import);
  }

  Result<> keep(Draft& draft, const LayerManifest& manifest) override {
    DSEC_TRY(call({.verb = Verb::keep,
                   .layers = {manifest.digest()},
                   .draft = dynamic_cast<FolderDraft&>(draft).folder().path}));
    return {};
  }

  Result<std::vector<std::string>> list() override {
    DSEC_ASSIGN(protocol::Reply reply, call({.verb = Verb::list}));
    return std::move(reply.layers);
  }

  Result<> forget(std::span<const std::string> layers) override {
    DSEC_TRY(call({.verb = Verb::forget, .layers = {layers.begin(), layers.end()}}));
    return {};
  }

  Result<Fd> scratch_file() override { return make_scratch_file(dir_); }

  ReadTrouble trouble(std::span<const LocalCopy> layers, double from, double to) override {
    return supervisor_->trouble().trouble(layers, from, to);
  }

  bool is_lost(std::span<const LocalCopy> layers, double mounted_at) override {
    return supervisor_->trouble().is_lost(layers, mounted_at);
  }

  // What is released from now on stays held, since its sandboxes run on.
  void close() override {
    watcher_.reset();
    send_news();
    // `dsec down` may be next, and only sealed copies outlast it.
    best_effort(supervisor_->call_once({.verb = Verb::settle}));
    supervisor_->close();
  }

 private:
  // After the news, so that the layer server knows what has been released.
  Result<protocol::Reply> call(const protocol::Request& request) {
    send_news();
    return supervisor_->call(request);
  }

  void send_news() {
    const std::lock_guard in_order(news_mutex_);
    const std::optional<protocol::Request> news = tickets_->take_news();
    if (news && !supervisor_->call_once(*news)) tickets_->put_back(*news);
  }

  void watch() {
    if (is_connected_ && supervisor_->has_died()) {
      log_error("the layer server has died, and with it the layers that were not wholly cached");
      is_connected_ = false;
    }
    if (!is_connected_) {
      if (Clock::now() < restart_at_) return;
      if (const Result<> started = supervisor_->connect(); !started) {
        log_error(started.error().message);
        restart_at_ = after_seconds(restart_pause_seconds);
        return;
      }
      log_info("a new layer server has started");
      is_connected_ = true;
      tickets_->tell_all();
    }
    send_news();
  }

  const std::string dir_;
  const std::shared_ptr<Supervisor> supervisor_;
  const std::shared_ptr<Tickets> tickets_ = std::make_shared<Tickets>();
  std::mutex news_mutex_;
  bool is_connected_ = true;
  Deadline restart_at_;
  std::unique_ptr<Ticker> watcher_ = std::make_unique<Ticker>(watch_seconds, [this] { watch(); });
};

}  // namespace

Result<std::unique_ptr<ServedCache>> open_served_cache(const CacheOptions& options,
                                                       LayerServerOptions server) {
  DSEC_TRY(prepare_cache_dir(options.dir));
  DSEC_ASSIGN(auto trouble,
              TroubleFile::map(concat(server.state_dir, "/", protocol::trouble_name)));
  auto supervisor = std::make_shared<Supervisor>(options, std::move(server), std::move(trouble));
  DSEC_TRY(supervisor->connect());
  return std::make_unique<Client>(options.dir, std::move(supervisor));
}

void remove_layer_server_files(const std::string& state_dir) {
  for (const char* name : {protocol::socket_name, protocol::trouble_name}) {
    unlink(concat(state_dir, "/", name).c_str());
  }
}

}  // namespace dsec::layers
