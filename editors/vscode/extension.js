const vscode = require("vscode");

// The manifest could name the adapter, but only by a path that is fixed in it.
exports.activate = (context) => {
  const createDebugAdapterDescriptor = () => {
    const program = vscode.workspace.getConfiguration("camlscope").get("path");
    return new vscode.DebugAdapterExecutable(program, ["dlv", "dap"]);
  };
  context.subscriptions.push(vscode.debug.registerDebugAdapterDescriptorFactory("camlscope", { createDebugAdapterDescriptor }));
};
