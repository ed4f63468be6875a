#include "backends/vm/full/guest_files.h"

#include "base/text.h"
#include "layers/rewrite/pax.h"

// Placed by dsec_embed in CMakeLists.txt.
extern "C" const char dsec_resident_guest_begin, dsec_resident_guest_end;

namespace dsec::backends {
namespace {

// Commands inherit much of this.
constexpr std::string_view guest_unit = R"([Unit]
Description=Commands and files for DSec
StartLimitIntervalSec=0

[Service]
ExecStart=/usr/local/sbin/dsec-guest
Restart=always
RestartSec=1
Delegate=yes
TasksMax=infinity
OOMPolicy=continue
IgnoreSIGPIPE=no
LimitNOFILE=65536:524288
TimeoutStopSec=5

[Install]
WantedBy=multi-user.target
)";

std::string tar_entry(std::string_view path, uint32_t mode, std::string_view contents) {
  return concat(
      layers::pax_header(path, {.mode = S_IFREG | mode, .mtime = 1, .size = contents.size()}),
      contents, layers::tar_padding(contents.size()));
}

}  // namespace

std::string guest_files_tar() {
  return concat(tar_entry("usr/local/sbin/dsec-guest", 0755,
                          {&dsec_resident_guest_begin, &dsec_resident_guest_end}),
                tar_entry("etc/systemd/system/dsec-guest.service", 0644, guest_unit),
                layers::pax_header(
                    "etc/systemd/system/multi-user.target.wants/dsec-guest.service",
                    {.mode = S_IFLNK | 0777, .mtime = 1, .link_target = "../dsec-guest.service"}),
                std::string(layers::tar_end_size, '\0'));
}

}  // namespace dsec::backends
