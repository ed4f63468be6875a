#pragma once

#include <curl/curl.h>

#include <memory>

#include "layers/web/client.h"
#include "layers/web/url.h"

namespace dsec::layers::web {

using HeaderList = std::unique_ptr<curl_slist, void (*)(curl_slist*)>;

// Sets all but the callbacks. The list must outlive the transfer.
Result<HeaderList> set_options(CURL* easy, const Request& request, const Url& url);

}  // namespace dsec::layers::web
