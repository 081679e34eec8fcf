# Makes PROGRAM load the libraries that install.sh puts beside it.
file(RPATH_SET FILE "${PROGRAM}" NEW_RPATH "$ORIGIN/../lib/lakepipe/lib")
