#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace dsec::layers {

struct DockerName {
  std::string repository;  // with its host, if it has one
  std::string tag;

  std::string text() const;
  // As containerd keeps it: "docker.io/library/python:3.12".
  std::string normalized() const;
};

// The nearest name that Docker accepts, which is the same name for most. Nothing for a digest.
std::optional<DockerName> docker_name_for(std::string_view name);

}  // namespace dsec::layers
