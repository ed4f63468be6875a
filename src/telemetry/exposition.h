#pragma once

#include <prometheus/metric_family.h>

#include "model/stats.h"

namespace dsec::telemetry {

// Collects series for prometheus-cpp to print. Each goes into the family that was begun last.
class Exposition {
 public:
  using Labels = std::vector<prometheus::ClientMetric::Label>;

  Exposition& gauge(std::string name, std::string help);
  Exposition& counter(std::string name, std::string help);
  Exposition& histogram(std::string name, std::string help);

  Exposition& add(double value, Labels labels = {});
  Exposition& add(int64_t value, Labels labels = {});
  Exposition& add(const Latencies& latencies, Labels labels = {});
  // One for each of the counts, whose name is the value of `label`.
  Exposition& add_each(const std::string& label, const Counts& counts, const Labels& labels = {});

  std::string text() const;

 private:
  Exposition& begin(std::string name, std::string help, prometheus::MetricType type);
  prometheus::ClientMetric& series(Labels labels);

  std::vector<prometheus::MetricFamily> families_;
};

}  // namespace dsec::telemetry
