#pragma once

#include "api/docker/settings.h"
#include "api/doors/native_api.h"

namespace dsec::api::docker {

class PublishedPorts;

// Docker's Engine API. It must last until the loops have stopped.
class Door {
 public:
  // Publishes again the ports that the previous server had, as `ports_file` lists them.
  Door(const NativeApi& native, Settings settings, Loops& loops, std::string ports_file);
  Door(const Door&) = delete;
  Door& operator=(const Door&) = delete;
  ~Door();

  // Whoever can open the socket acts in the settings' project.
  http::Handler handler_for_socket() const;
  // A caller shows a certificate with a proof, or a token.
  http::Handler handler_for_network() const;

  const NativeApi& native() const { return native_; }
  const Settings& settings() const { return settings_; }
  PublishedPorts& ports() const { return *ports_; }

 private:
  const NativeApi& native_;
  Settings settings_;
  std::unique_ptr<PublishedPorts> ports_;
};

}  // namespace dsec::api::docker
