# Makes the program FILE look for libraries in lib/ beside itself, and not where it was built.
file(RPATH_SET FILE "${FILE}" NEW_RPATH "$ORIGIN/lib")
