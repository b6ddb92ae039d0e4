stint_layer(workflow USES support PRIVATE yaml-cpp)
