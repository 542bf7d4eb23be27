find_package(GIF REQUIRED)
find_package(JPEG REQUIRED)
find_package(libjpeg-turbo CONFIG REQUIRED)
find_package(libzip REQUIRED)
find_package(PNG REQUIRED)
find_package(Threads REQUIRED)
find_package(utf8proc REQUIRED)
find_package(ZLIB REQUIRED)

tahr_room(data OPTIMIZE USES tahr_core LIBRARIES GIF::GIF JPEG::JPEG libjpeg-turbo::turbojpeg libzip::zip PNG::PNG
          Threads::Threads ZLIB::ZLIB utf8proc::utf8proc)

# tahr-probe links only the files that it uses, and so goes without most of those libraries.
set_target_properties(tahr_data PROPERTIES UNITY_BUILD OFF)
