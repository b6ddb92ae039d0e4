stint_layer(base PUBLIC ${STINT_FMT} nlohmann_json::nlohmann_json PRIVATE Boost::headers)
