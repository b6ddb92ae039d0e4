stint_layer(support PUBLIC fmt::fmt nlohmann_json::nlohmann_json)
