stint_layer(support PUBLIC ${STINT_FMT} nlohmann_json::nlohmann_json PRIVATE Boost::headers)
