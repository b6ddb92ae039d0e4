stint_layer(ops USES daemon report runner upgrade transfer)
