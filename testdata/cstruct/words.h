struct word {
  uint32_t len;
  char text[len];
};
