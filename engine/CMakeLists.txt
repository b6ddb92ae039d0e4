foreach(layer workflow graph plan records store runner daemon report cli)
  add_subdirectory(${layer})
endforeach()
