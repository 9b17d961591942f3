struct Color { float r, g, b, a; };

struct FrameInfo {
  Color color;
  bool isColorDirty;
  float depth;
  bool isDepthDirty;
};
