#pragma once

#include <string>

// Tells CUPTI's subscriber, if there is one, that a kernel of this name is being launched.
void announceLaunch(const std::string& kernel);
