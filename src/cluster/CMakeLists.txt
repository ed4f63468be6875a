dsec_component(cluster PUBLIC dsec_auth dsec_http dsec_json dsec_service)
