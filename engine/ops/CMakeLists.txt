stint_layer(ops FOLDERS certify USES daemon report runner upgrade transfer)
